package packing

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gpushare.io/gpushare/scheduler/placement"
	"gpushare.io/gpushare/scheduler/simulate/report"
	"gpushare.io/gpushare/scheduler/simulate/trial"
)

const (
	maxLoad = 1000
	// maxOffered bounds the pods of one run, and so its memory.
	maxOffered = 2_000_000
)

// Experiment compares policies on the same pods.
type Experiment struct {
	Nodes        []Node
	Pods         []Pod
	Policies     []placement.Policy
	StockCPUOnly bool
	// Load, if set, applies [AtLoad] with each of Seeds seeds from FirstSeed. Otherwise the pods are offered as they are.
	Load, Seeds int
	FirstSeed   uint64
}

// Run plays every policy and seed, on all cores.
func (e Experiment) Run(ctx context.Context, progress *report.Progress) (*Report, error) {
	if e.Load == 0 {
		e.Seeds, e.FirstSeed = 1, 0
	}
	if err := e.check(); err != nil {
		return nil, err
	}
	result := &Report{
		Version: reportVersion, Nodes: len(e.Nodes), GPUs: Capacity(e.Nodes) / 100, Pods: len(e.Pods),
		Load: e.Load, Seeds: e.Seeds, FirstSeed: e.FirstSeed,
	}
	runs := len(e.Policies) * e.Seeds
	figures, err := trial.All(ctx, runs, func(ctx context.Context, i int) (Figures, error) {
		run := Run{e.Nodes, e.offered(i % e.Seeds), e.Policies[i/e.Seeds], e.StockCPUOnly}
		outcome, err := run.Play(ctx, func(part float64) { progress.Add(part / float64(runs)) })
		if i == 0 {
			result.first = outcome
		}
		return measure(run, outcome), err
	})
	if err != nil {
		return nil, err
	}
	for seeds := range slices.Chunk(figures, e.Seeds) {
		result.Results = append(result.Results, mean(seeds))
	}
	return result, nil
}

func (e Experiment) offered(run int) []Pod {
	if e.Load == 0 {
		return e.Pods
	}
	return AtLoad(e.Pods, e.Nodes, e.Load, e.FirstSeed+uint64(run))
}

func (e Experiment) check() error {
	capacity, asked := Capacity(e.Nodes), demand(e.Pods)
	switch {
	case e.Load < 0 || e.Load > maxLoad:
		return fmt.Errorf("a load of %d is out of range: give a percent of GPU capacity from 1 to %d", e.Load, maxLoad)
	case len(e.Policies) == 0:
		return errors.New("no policy is given")
	case capacity == 0:
		return errors.New("no node has a healthy GPU")
	case len(e.Pods) == 0:
		return errors.New("there are no pods to offer")
	case e.Load > 0 && asked == 0:
		return errors.New("no pod asks for a GPU, so no number of copies reaches that load")
	case e.Load > 0 && capacity*e.Load/100*len(e.Pods)/asked > maxOffered:
		return fmt.Errorf("that load takes more than %d of these pods: lower it, or use fewer nodes", maxOffered)
	}
	return errors.Join(trial.CheckCount(e.Seeds, "seeds", trial.MaxSeeds), checkMemoryKnown(e.Nodes, e.Pods))
}

func demand(pods []Pod) int {
	var shares int
	for i := range pods {
		shares += pods[i].Share()
	}
	return shares
}
