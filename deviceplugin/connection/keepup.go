// Package connection keeps a node's processes connected to the kubelet and the container runtime.
package connection

import (
	"context"
	"log/slog"
	"time"
)

const retryInterval = 100 * time.Millisecond

// KeepUp runs a connection again whenever it ends, and logs each new reason once.
func KeepUp(ctx context.Context, what string, serve func(context.Context) error) {
	var last string
	for ctx.Err() == nil {
		if err := serve(ctx); err != nil && ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			slog.Warn("The "+what+" is down; trying again", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
}
