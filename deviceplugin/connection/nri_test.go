package connection

import (
	"context"
	"errors"
	"io"
	"net"
	"path/filepath"
	"testing"

	nri "github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/net/multiplex"
	"github.com/containerd/ttrpc"
)

type idlePlugin struct{}

func (idlePlugin) StartContainer(context.Context, *nri.PodSandbox, *nri.Container) error { return nil }

// registrar accepts a plugin, and never configures it.
type registrar struct{ nri.RuntimeService }

func (registrar) RegisterPlugin(context.Context, *nri.RegisterPluginRequest) (*nri.Empty, error) {
	return &nri.Empty{}, nil
}

// lastWords hangs up once it has sent one frame: a header, and then a payload.
type lastWords struct {
	*net.UnixConn
	writes int
}

func (c *lastWords) Write(data []byte) (int, error) {
	n, err := c.UnixConn.Write(data)
	if c.writes++; c.writes == 2 {
		err = errors.Join(err, c.CloseWrite())
	}
	return n, err
}

func TestServeReturnsIfTheRuntimeDiesInTheHandshake(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "nri.sock")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	served := make(chan error, 1)
	go func() { served <- NRI{Name: "idle", Index: "10", Handlers: idlePlugin{}}.Serve(t.Context(), socket) }()

	conn, err := listener.AcceptUnix()
	if err != nil {
		t.Fatal(err)
	}
	mux := multiplex.Multiplex(&lastWords{UnixConn: conn}, multiplex.WithBlockedRead())
	defer mux.Close()
	calls, listenErr := mux.Listen(multiplex.RuntimeServiceConn)
	runtime, err := ttrpc.NewServer()
	if err := errors.Join(listenErr, err); err != nil {
		t.Fatal(err)
	}
	nri.RegisterRuntimeService(runtime, registrar{})
	mux.Unblock()
	answered := make(chan error, 1)
	go func() { answered <- runtime.Serve(t.Context(), calls) }()
	defer runtime.Close()
	select {
	case err := <-answered:
		t.Errorf("The runtime ended first, with %v", err)
	case err := <-served:
		if !errors.Is(err, io.EOF) {
			t.Errorf("The plugin ended with %v", err)
		}
	}
}
