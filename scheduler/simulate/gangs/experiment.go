package gangs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpushare.io/gpushare/scheduler/simulate/report"
	"gpushare.io/gpushare/scheduler/simulate/trial"
)

const maxNodes = 5000

// Experiment plays the same jobs under each policy.
type Experiment struct {
	// Jobs are in order of submission.
	Jobs  []Job
	Nodes int
	// MemberGPUs is the most GPUs that one pod of a job has.
	MemberGPUs int
	// Patience is that of gpushare's gang queue.
	Patience time.Duration
}

// Run plays the policies side by side. The same experiment always gives the same report.
func (e *Experiment) Run(ctx context.Context, progress *report.Progress) (*Report, error) {
	if err := e.check(); err != nil {
		return nil, err
	}
	policies := []struct {
		name string
		make func(*world) policy
	}{
		{"gpushare", func(w *world) policy { return newGPUShare(w, e.Patience) }},
		{"first-come", func(w *world) policy { return &firstCome{world: w} }},
		{"one-by-one", func(w *world) policy { return &oneByOne{world: w} }},
	}
	results, err := trial.All(ctx, len(policies), func(ctx context.Context, i int) (Figures, error) {
		w := newWorld(e)
		err := w.play(ctx, e, policies[i].make(w), progress, 1/float64(len(policies)))
		return figuresOf(policies[i].name, w), err
	})
	if err != nil {
		return nil, err
	}
	return &Report{Version: reportVersion, Nodes: e.Nodes, Jobs: len(e.Jobs), MemberGPUs: e.MemberGPUs, Results: results}, nil
}

func (e *Experiment) check() error {
	if err := errors.Join(trial.CheckCount(e.Nodes, "nodes", maxNodes), trial.CheckCount(e.MemberGPUs, "GPUs for a pod", nodeGPUs)); err != nil {
		return err
	}
	if e.Patience <= 0 {
		return fmt.Errorf("a patience of %s is no time at all: give one such as 1m", e.Patience)
	}
	largest := slices.MaxFunc(e.Jobs, func(a, b Job) int { return a.GPUs - b.GPUs }).GPUs
	pods, podsPerNode := (largest+e.MemberGPUs-1)/e.MemberGPUs, nodeGPUs/e.MemberGPUs
	if nodes := (pods + podsPerNode - 1) / podsPerNode; nodes > e.Nodes {
		return fmt.Errorf("the largest job has %d GPUs, and would never start: give at least %d nodes", largest, nodes)
	}
	return nil
}
