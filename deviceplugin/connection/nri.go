package connection

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/containerd/nri/pkg/stub"
)

// NRI is a plugin of the container runtime.
type NRI struct {
	Name string
	// Index is two digits. The runtime calls its plugins in their order.
	Index string
	// Handlers implements some of the [stub] package's interfaces.
	Handlers any
}

// Serve connects to the runtime, and serves until either side hangs up.
func (n NRI) Serve(ctx context.Context, socket string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	plugin, err := stub.New(n.Handlers, stub.WithPluginName(n.Name), stub.WithPluginIdx(n.Index),
		stub.WithConnection(watchedConn{conn, end}), stub.WithLogger(quietLog{}))
	if err != nil {
		return err
	}
	// Run never returns if the runtime dies between registering the plugin and configuring it.
	go func() { end(plugin.Run(ctx)) }()
	<-ctx.Done()
	return context.Cause(ctx)
}

// watchedConn reports that the other side has gone.
type watchedConn struct {
	net.Conn
	lost func(error)
}

func (c watchedConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if err != nil {
		c.lost(fmt.Errorf("the runtime hung up: %w", err))
	}
	return n, err
}

// quietLog keeps the library's note on each attempt to connect out of the normal log.
type quietLog struct{}

func (quietLog) Debugf(context.Context, string, ...any) {}
func (quietLog) Infof(context.Context, string, ...any)  {}
func (quietLog) Warnf(ctx context.Context, format string, args ...any) {
	slog.WarnContext(ctx, fmt.Sprintf(format, args...))
}

func (l quietLog) Errorf(ctx context.Context, format string, args ...any) {
	l.Warnf(ctx, format, args...)
}
