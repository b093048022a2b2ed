package main

import (
	"github.com/spf13/cobra"

	"gpushare.io/gpushare/scheduler/gang"
	"gpushare.io/gpushare/scheduler/simulate/gangs"
	"gpushare.io/gpushare/scheduler/simulate/report"
)

func newSimulateGangsCommand() *cobra.Command {
	var (
		experiment gangs.Experiment
		trace      string
		format     report.Format
	)
	command := &cobra.Command{
		Use:   "gangs --jobs FILE",
		Short: "See how long jobs of each size wait, and how much GPU time is held idle for them",
		Long: `Play a trace of jobs through the scheduler's own book and gang queue. A job with several GPUs is a gang.
The baselines start whole jobs strictly in order (first-come), and bind each pod as soon as it fits (one-by-one).`,
		Example: "  gpushare simulate gangs --jobs philly.csv --nodes 64 --member-gpus 8",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if experiment.Jobs, err = gangs.ReadTrace(trace); err != nil {
				return err
			}
			_, err = simulate(command, format, experiment.Run)
			return err
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&trace, "jobs", "", "CSV `file` with the columns timestamp,duration,num_gpus; durations are in seconds")
	flags.IntVar(&experiment.Nodes, "nodes", 64, "how many nodes there are, each with 8 GPUs")
	flags.IntVar(&experiment.MemberGPUs, "member-gpus", 1, "the most GPUs that one pod of a job has")
	flags.DurationVar(&experiment.Patience, "patience", gang.DefaultPatience, "how long a gang waits before cards are kept for it")
	flags.VarP(&format, "output", "o", "how to print the result")
	cobra.CheckErr(command.MarkFlagRequired("jobs"))
	return command
}
