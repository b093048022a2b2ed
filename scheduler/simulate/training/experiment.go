package training

import (
	"context"
	"errors"
	"slices"

	"gpushare.io/gpushare/scheduler/simulate/report"
	"gpushare.io/gpushare/scheduler/simulate/trial"
)

const maxGPUs, maxJobs = 1000, 1000

// Experiment compares policies on the same jobs. The first policy is the baseline.
type Experiment struct {
	Policies []Policy
	GPUs     int
	// Arrivals, if not nil, are played once. Otherwise each of Seeds seeds from FirstSeed draws a burst of Jobs from Curves.
	Arrivals    []Job
	Curves      Curves
	Jobs, Seeds int
	FirstSeed   uint64
}

// Run plays every policy and seed, on all cores.
func (e Experiment) Run(ctx context.Context, progress *report.Progress) (*Report, error) {
	if e.Arrivals != nil {
		e.Jobs, e.Seeds, e.FirstSeed = len(e.Arrivals), 1, 0
	}
	if err := errors.Join(
		trial.CheckCount(e.GPUs, "GPUs", maxGPUs), trial.CheckCount(e.Jobs, "jobs", maxJobs), trial.CheckCount(e.Seeds, "seeds", trial.MaxSeeds),
	); err != nil {
		return nil, err
	}
	runs := len(e.Policies) * e.Seeds
	outcomes, err := trial.All(ctx, runs, func(ctx context.Context, i int) (Outcome, error) {
		defer progress.Add(1 / float64(runs))
		return Play(ctx, e.arrivals(i%e.Seeds), e.GPUs, e.Policies[i/e.Seeds])
	})
	if err != nil {
		return nil, err
	}
	return newReport(e, slices.Collect(slices.Chunk(outcomes, e.Seeds))), nil
}

func (e Experiment) arrivals(run int) []Job {
	if e.Arrivals != nil {
		return e.Arrivals
	}
	return e.Curves.Burst(e.Jobs, e.FirstSeed+uint64(run))
}
