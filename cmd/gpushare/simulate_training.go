package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"gpushare.io/gpushare/monitor/progress"
	"gpushare.io/gpushare/scheduler/simulate/report"
	"gpushare.io/gpushare/scheduler/simulate/training"
)

type trainingFlags struct {
	experiment             training.Experiment
	curves, arrivals, plot string
	apps                   []string
	alpha                  float64
	parts                  bool
	format                 report.Format
}

func newSimulateTrainingCommand() *cobra.Command {
	var f trainingFlags
	command := &cobra.Command{
		Use:   "training --curves FILE",
		Short: "See how much sooner training jobs finish when spare time is weighted and jobs are moved",
		Long: `Run training jobs, each with share 10, through the agent's and the scheduler's own policy code.
Jobs arrive within 300 s and run every epoch of a curve drawn at random. A move loses the unfinished epoch and 30 s.
The baseline puts each job on the least allocated GPU and leaves it there.`,
		Example: `  gpushare simulate training --curves curves.csv --gpus 4 --jobs 20 --seeds 100 --plot training.svg
  gpushare simulate training --curves curves.csv --gpus 16 --arrivals workload.csv --parts`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.curves, "curves", "", "CSV `file` with the columns app,batch_size,epoch,metric,epoch_seconds_1gpu")
	flags.StringSliceVar(&f.apps, "apps", nil, "`names` of the apps to draw from (default all)")
	flags.IntVar(&f.experiment.GPUs, "gpus", 4, "how many GPUs there are")
	flags.IntVar(&f.experiment.Jobs, "jobs", 20, "how many jobs arrive")
	flags.IntVar(&f.experiment.Seeds, "seeds", 10, "how many draws to average")
	flags.Uint64Var(&f.experiment.FirstSeed, "first-seed", 1, "the seed of the first draw")
	flags.StringVar(&f.arrivals, "arrivals", "", "draw nothing, and play this CSV `file` with the columns time,application,batch_size")
	flags.Float64Var(&f.alpha, "specon-alpha", progress.DefaultThreshold, "the growth below which SpeCon lowers a job's class")
	flags.BoolVar(&f.parts, "parts", false, "also run gpushare's policy without the metric's values, without weights, and without moves")
	flags.VarP(&f.format, "output", "o", "how to print the result")
	flags.StringVar(&f.plot, "plot", "", "draw the jobs complete against time in this SVG `file`")
	cobra.CheckErr(command.MarkFlagRequired("curves"))
	for _, drawing := range []string{"apps", "jobs", "seeds", "first-seed"} {
		command.MarkFlagsMutuallyExclusive("arrivals", drawing)
	}
	return command
}

func (f *trainingFlags) run(command *cobra.Command) error {
	if inRange := f.alpha > 0 && f.alpha <= 1; !inRange {
		return fmt.Errorf("--specon-alpha: %g is not above 0 and at most 1", f.alpha)
	}
	if err := report.CheckPlot(f.plot, f.curves, f.arrivals); err != nil {
		return err
	}
	if err := f.readFiles(); err != nil {
		return err
	}
	f.experiment.Policies = training.Policies(f.alpha, f.parts)
	result, err := simulate(command, f.format, f.experiment.Run)
	if err != nil {
		return err
	}
	return report.WriteFile(f.plot, result.Plot().WriteSVG)
}

func (f *trainingFlags) readFiles() error {
	curves, err := training.ReadCurves(f.curves)
	if err != nil {
		return err
	}
	if f.arrivals != "" {
		f.experiment.Arrivals, err = curves.ReadArrivals(f.arrivals)
	} else {
		f.experiment.Curves, err = curves.Only(f.apps)
	}
	return err
}
