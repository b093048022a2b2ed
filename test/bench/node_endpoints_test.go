//go:build e2e

package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

const endpointCalls = 50

// timeAgentHTTP opens a connection for each call, as the kubelet's probes do. The baseline is a handler that does nothing.
func timeAgentHTTP(b *testing.B, c *cluster.Cluster) {
	b.Helper()
	agent, err := c.Agent(b.Context(), c.Nodes[0].Name)
	must.Succeed(b, err)
	token, err := c.MetricsToken(b.Context(), agent)
	must.Succeed(b, err)
	baseline := serveInside(b, c, "127.0.0.1:0", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer baseline.Close()
	fetch := func(url string) func() error {
		return func() error {
			status, body, err := c.Get(b.Context(), url, token)
			if err == nil && status != http.StatusOK {
				return fmt.Errorf("%s: status %d: %s", url, status, body)
			}
			return err
		}
	}
	for _, path := range []string{"metrics", "healthz", "readyz"} {
		compare(b, path, endpointCalls, fetch(fmt.Sprintf("http://%s:9400/%s", agent.Status.PodIP, path)), fetch(baseline.URL))
	}
}

// timeDevicePlugin calls the agent as the kubelet does. The baseline is a plugin that does nothing.
func timeDevicePlugin(b *testing.B, c *cluster.Cluster) {
	b.Helper()
	socket := c.Nodes[0].Path("/var/lib/kubelet/device-plugins/gpushare.sock")
	baseline, tokens := dialPlugin(b, serveDoNothingPlugin(b)), make([]string, nodeGPUs*api.WholeGPU)
	for i := range tokens {
		tokens[i] = fmt.Sprint(i)
	}
	ours := dialPlugin(b, socket)
	both := func(name string, call func(pluginapi.DevicePluginClient) (any, error)) {
		on := func(plugin pluginapi.DevicePluginClient) func() error {
			return func() error { _, err := call(plugin); return err }
		}
		compare(b, name, endpointCalls, on(ours), on(baseline))
	}
	both("GetDevicePluginOptions", func(p pluginapi.DevicePluginClient) (any, error) {
		return p.GetDevicePluginOptions(b.Context(), &pluginapi.Empty{})
	})
	both("Allocate", func(p pluginapi.DevicePluginClient) (any, error) {
		return p.Allocate(b.Context(), &pluginapi.AllocateRequest{ContainerRequests: []*pluginapi.ContainerAllocateRequest{{DevicesIds: tokens}}})
	})
	both("PreStartContainer", func(p pluginapi.DevicePluginClient) (any, error) {
		return p.PreStartContainer(b.Context(), &pluginapi.PreStartContainerRequest{DevicesIds: tokens})
	})

	// The agent registers anew when a stream ends, so these all stay open until the last has been timed.
	ctx, hangUp := context.WithCancel(b.Context())
	defer hangUp()
	both("ListAndWatch", func(p pluginapi.DevicePluginClient) (any, error) {
		stream, err := p.ListAndWatch(ctx, &pluginapi.Empty{})
		if err != nil {
			return nil, err
		}
		return stream.Recv()
	})
}

// timeSynchronize restarts the runtime, and reads from its log how long it waited for the hook to take in the node.
func timeSynchronize(b *testing.B, c *cluster.Cluster) {
	b.Helper()
	node := c.Nodes[0]
	b.Run("Synchronize", func(b *testing.B) {
		var times []time.Duration
		for range 3 {
			before := len(logTimes(b, node, pluginSynchronized))
			must.Succeed(b, node.RestartService(b.Context(), "containerd"))
			Eventually(b, "the hook to reconnect", func(context.Context) error {
				if len(logTimes(b, node, pluginSynchronized)) == before {
					return errors.New("it has not")
				}
				return nil
			})
			times = append(times, last(logTimes(b, node, pluginSynchronized)).Sub(last(logTimes(b, node, pluginRegistered))))
		}
		reportTime(b, median(times), "")
	})
	Eventually(b, "the kubelet to reach the runtime again", func(ctx context.Context) error {
		out, err := c.Kubectl(ctx, "logs", "--namespace", cluster.Namespace, "daemonset/"+cluster.Release+"-agent", "--container=agent")
		return errors.Join(err, Contains(out, "level="))
	})
	must.Succeed(b, c.AwaitGPUShare(b.Context()))
}

const pluginRegistered, pluginSynchronized = `registered as \S+-gpushare\\"`, `-gpushare\\" connected and synchronized`

func last(times []time.Time) time.Time { return times[len(times)-1] }

func dialPlugin(b *testing.B, socket string) pluginapi.DevicePluginClient {
	b.Helper()
	connection, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must.Succeed(b, err)
	b.Cleanup(func() { must.Succeed(b, connection.Close()) })
	return pluginapi.NewDevicePluginClient(connection)
}

func serveDoNothingPlugin(b *testing.B) (socket string) {
	b.Helper()
	socket = filepath.Join(b.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	must.Succeed(b, err)
	server, served := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		return errors.Join(stream.RecvMsg(&pluginapi.Empty{}), stream.SendMsg(&pluginapi.Empty{}))
	})), make(chan error)
	go func() { served <- server.Serve(listener) }()
	b.Cleanup(func() {
		server.Stop()
		must.Succeed(b, <-served)
	})
	return socket
}
