package main

import (
	"errors"

	"github.com/spf13/cobra"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	"gpushare.io/gpushare/deployments/sweep"
)

func newSweepCommand() *cobra.Command {
	var options sweep.Options
	command := &cobra.Command{
		Use:   "sweep",
		Short: "Remove gpushare from the status of nodes that have no agent",
		Long: `Remove gpushare's annotation, condition and resources from each node that has no agent, and ephemeral resources too
if gpushare is not installed. ` + "`helm uninstall`" + ` runs this. A kubelet goes on listing nvidia.com/gpushare for five minutes
after its agent has left, and then leaves it at 0: --linger=6m waits to remove that.`,
		Args: cobra.NoArgs,
	}
	cluster := addKubeconfigFlags(command)
	flags := command.Flags()
	flags.DurationVar(&options.Patience, "wait", 0, "first wait at most this long for gpushare's pods to end")
	flags.DurationVar(&options.Linger, "linger", 0, "sweep only after this long, and then again until nothing comes back")
	flags.StringVar(&options.Hook, "hook", "", "name of the chart's uninstall hook, which is removed after lingering")
	cobra.CheckErr(flags.MarkHidden("hook"))
	command.RunE = func(*cobra.Command, []string) error {
		config, err := cluster.restConfig()
		if err != nil {
			return err
		}
		config.QPS = -1 // The sweep bounds its own requests.
		core, coreErr := typedcorev1.NewForConfig(config)
		objects, objectsErr := metadata.NewForConfig(config)
		options.Namespace, _, err = cluster.loader().Namespace()
		if err := errors.Join(coreErr, objectsErr, err); err != nil {
			return err
		}
		return sweep.Run(command.Context(), core, objects, options, command.OutOrStdout())
	}
	return command
}
