// Command gpushare-guard runs beside the agent, and holds back containers that the agent has failed to give their GPUs.
package main

import (
	"context"
	"flag"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	nri "github.com/containerd/nri/pkg/api"

	"gpushare.io/gpushare/deviceplugin/guard"
)

func main() {
	socket := flag.String("nri-socket", nri.DefaultSocketPath, "the container runtime's NRI socket")
	flag.Parse()
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	guard.Run(ctx, *socket)
}
