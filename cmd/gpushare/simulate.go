package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"gpushare.io/gpushare/scheduler/simulate/report"
)

func newSimulateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "simulate",
		Short: "Try the scheduler's policies on a workload, with no GPU",
		// Without these, cobra answers a misspelt subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newSimulatePackingCommand(), newSimulateGangsCommand(), newSimulateTrainingCommand())
	return command
}

// simulate runs an experiment, shows how far it has come, and prints its result.
func simulate[Result interface{ Table() report.Table }](
	command *cobra.Command, format report.Format, run func(context.Context, *report.Progress) (Result, error),
) (Result, error) {
	progress := report.NewProgress(command.ErrOrStderr(), "simulating", time.Now)
	result, err := run(command.Context(), progress)
	progress.Finish()
	if err != nil {
		return result, err
	}
	return result, format.Write(command.OutOrStdout(), result)
}
