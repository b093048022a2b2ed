package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/monitor/progress"
)

type progressFlags struct {
	metric string
	last   bool
}

func newProgressCommand() *cobra.Command {
	var f progressFlags
	command := &cobra.Command{
		Use:   "progress --metric NAME [FILE]",
		Short: "Show the values that gpushare.io/progress would read from a log",
		Long: `Print each value of a metric that the node's agent would read from a log, one on a line.
The log is a file or standard input, as the program printed it or as the container runtime stores it.
If it has no value, name the metrics that it does have, and exit with status 1.`,
		Example: `  kubectl logs job/train | gpushare progress --metric val_loss
  gpushare progress --metric accuracy --last train.log`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "-" {
				return f.show(command.OutOrStdout(), command.InOrStdin())
			}
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			return f.show(command.OutOrStdout(), file)
		},
	}
	command.Flags().StringVar(&f.metric, "metric", "", "`name` of the metric, as in the annotation")
	command.Flags().BoolVar(&f.last, "last", false, "print only the last value")
	cobra.CheckErr(command.MarkFlagRequired("metric"))
	return command
}

func (f progressFlags) show(out io.Writer, log io.Reader) error {
	metric, err := api.ParseMetric(f.metric)
	if err != nil {
		return fmt.Errorf("--metric: %.64q %w", f.metric, err)
	}
	return progress.Print(out, log, metric.Name, f.last)
}
