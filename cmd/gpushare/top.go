package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"gpushare.io/gpushare/inspect"
)

const watchPause = 2 * time.Second

func newTopCommand() *cobra.Command {
	var (
		options              inspect.TopOptions
		watch, allNamespaces bool
		most                 = defaultLimit
		shared               *inspectFlags
	)
	command := &cobra.Command{
		Use:   "top [NODE...]",
		Short: "Show what is booked and what is used on each node, GPU and container",
		Long: `Show what is booked and what is used. Each bar is a whole GPU, or a whole node, and "?" is a figure that is unknown.
It shows every namespace if you may list them all, and else your own.`,
		Example: `  gpushare top
  gpushare top -n research --watch
  gpushare top node1 -o json`,
	}
	flags := command.Flags()
	flags.BoolVarP(&watch, "watch", "w", false, "refresh every 2 seconds")
	flags.StringVarP(&options.Selector, "selector", "l", "", "show only nodes with these `labels`")
	flags.BoolVar(&options.Containers, "containers", false, "show GPUs and containers even for more than 8 nodes")
	flags.Var(&most, "limit", "show at most this many `nodes`; 0, the default for JSON, is all")
	flags.BoolVarP(&allNamespaces, "all-namespaces", "A", false, "show every namespace, even with --namespace")
	shared = addInspectFlags(command, func(client *inspect.Client, screen inspect.Screen, nodes []string) error {
		if !screen.JSON || flags.Changed("limit") {
			options.Limit = int(most)
		}
		if options.Nodes = nodes; !allNamespaces {
			options.Namespace = shared.cluster.overrides.Context.Namespace
		}
		read := func(ctx context.Context) (inspect.Report, error) { return client.Top(ctx, options) }
		if watch {
			return screen.Watch(command.Context(), watchPause, read)
		}
		overview, err := read(command.Context())
		if err != nil {
			return err
		}
		return screen.Show(overview)
	})
	return command
}
