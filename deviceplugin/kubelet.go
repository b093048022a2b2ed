package deviceplugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/deviceplugin/guard"
)

const (
	pluginSocket   = "gpushare.sock"
	kubeletSocket  = "kubelet.sock"
	kubeletTimeout = 5 * time.Second
)

// serveKubelet registers the plugin, and serves until the kubelet goes away or starts anew.
func (p *Plugin) serveKubelet(ctx context.Context) (err error) {
	dir := filepath.Join(p.KubeletDir, "device-plugins")
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, watcher.Close()) }()
	if err := watcher.Add(dir); err != nil {
		return fmt.Errorf("watching %s: %w", dir, err)
	}

	socket := filepath.Join(dir, pluginSocket)
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return err
	}
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	pluginapi.RegisterDevicePluginServer(server, &kubeletService{plugin: p, hangUp: hangUp})
	served := make(chan struct{})
	go func() {
		defer close(served)
		hangUp(server.Serve(listener))
	}()
	// Closing the listener removes the socket, which must not happen after the next attempt has made its own.
	defer func() { server.Stop(); <-served }()

	if err := register(ctx, filepath.Join(dir, kubeletSocket)); err != nil {
		return fmt.Errorf("registering with the kubelet: %w", err)
	}
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-watcher.Errors:
			return err
		case event := <-watcher.Events:
			if event.Has(fsnotify.Create) && filepath.Base(event.Name) == kubeletSocket {
				return errors.New("the kubelet has restarted")
			}
		}
	}
}

func register(ctx context.Context, socket string) error {
	return callKubelet(ctx, socket, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := pluginapi.NewRegistrationClient(conn).Register(ctx, &pluginapi.RegisterRequest{
			Version:      pluginapi.Version,
			Endpoint:     pluginSocket,
			ResourceName: string(api.ResourceShare),
			Options:      pluginOptions(),
		})
		return err
	})
}

func callKubelet(ctx context.Context, socket string, call func(context.Context, *grpc.ClientConn) error) error {
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
	defer cancel()
	return errors.Join(call(ctx, conn), conn.Close())
}

func pluginOptions() *pluginapi.DevicePluginOptions {
	return &pluginapi.DevicePluginOptions{PreStartRequired: true}
}

type kubeletService struct {
	pluginapi.UnimplementedDevicePluginServer
	plugin *Plugin
	hangUp context.CancelCauseFunc
}

func (*kubeletService) GetDevicePluginOptions(context.Context, *pluginapi.Empty) (*pluginapi.DevicePluginOptions, error) {
	return pluginOptions(), nil
}

func (s *kubeletService) ListAndWatch(_ *pluginapi.Empty, stream grpc.ServerStreamingServer[pluginapi.ListAndWatchResponse]) error {
	defer s.hangUp(errors.New("the kubelet hung up"))
	defer s.plugin.set(&s.plugin.registered, false)
	var sent []bool
	s.plugin.reconcile(stream.Context(), "send the kubelet its tokens", func(ctx context.Context) error {
		healthy := s.plugin.tokenHealth(ctx, sent)
		if sent != nil && slices.Equal(healthy, sent) {
			return nil
		}
		if err := stream.Send(&pluginapi.ListAndWatchResponse{Devices: tokens(healthy)}); err != nil {
			return err
		}
		sent = healthy
		s.plugin.set(&s.plugin.registered, true)
		return nil
	})
	return nil
}

// Allocate is not told which pod asks, and an error here would end the pod for good.
// So it only marks the container for the hook, and keeps NVIDIA's runtime from adding cards of its own.
func (*kubeletService) Allocate(_ context.Context, request *pluginapi.AllocateRequest) (*pluginapi.AllocateResponse, error) {
	response := &pluginapi.AllocateResponse{}
	for range request.GetContainerRequests() {
		response.ContainerResponses = append(response.ContainerResponses, &pluginapi.ContainerAllocateResponse{
			Envs:        map[string]string{api.EnvVisibleDevices: noDevices},
			Annotations: map[string]string{string(guard.Asked): "true"},
		})
	}
	return response, nil
}

// PreStartContainer holds a container back while the hook could not give it its cards. The kubelet tries again.
func (s *kubeletService) PreStartContainer(context.Context, *pluginapi.PreStartContainerRequest) (*pluginapi.PreStartContainerResponse, error) {
	if !s.plugin.hooked.Load() {
		return nil, fmt.Errorf("gpushare is not connected to the container runtime at %s: is NRI enabled?", s.plugin.NRISocket)
	}
	s.plugin.expected.CompareAndSwap(nil, new(time.Now()))
	return &pluginapi.PreStartContainerResponse{}, nil
}
