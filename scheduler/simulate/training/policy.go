package training

import (
	"math"
	"slices"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/monitor/progress"
	"gpushare.io/gpushare/scheduler/speculate"
)

// Policy is a choice of what the agents and the scheduler do.
type Policy struct {
	Name string
	// Rule chooses the moves.
	Rule speculate.Rule
	// Weights is whether spare time is weighted.
	Weights bool
	// Threshold is that of [progress.Curve].
	Threshold float64
}

// Policies returns the baseline, SpeCon with its α, and ours. With parts, it adds ours with each ingredient left out.
func Policies(alpha float64, parts bool) []Policy {
	policies := []Policy{
		{Name: "baseline", Rule: speculate.Off},
		{Name: "specon", Rule: speculate.SpeCon, Threshold: alpha},
		{Name: "gpushare", Rule: speculate.GPUShare, Weights: true},
	}
	if !parts {
		return policies
	}
	// No growth is below this, so no value changes a job's class.
	blind := math.Inf(-1)
	return append(policies,
		Policy{Name: "no-metric", Rule: speculate.GPUShare, Weights: true, Threshold: blind},
		Policy{Name: "moves-only", Rule: speculate.GPUShare},
		Policy{Name: "weights-only", Rule: speculate.Off, Weights: true},
	)
}

// divide does what the governor does for jobs that always have work: each gets its share, and the rest goes by weight.
func (w *world) divide(card []*job) {
	least, spare := math.Inf(1), 1.0
	for _, j := range card {
		if j.startsAt <= w.now {
			least, spare = min(least, j.curve.Remaining(j.service)), spare-float64(share)/api.WholeGPU
		}
	}
	var weights [jobsPerCard]float64
	var sum float64
	for i, j := range card {
		if j.rate = 0; j.startsAt > w.now {
			continue
		}
		if weights[i] = 1; w.Weights {
			weights[i] = progress.Weight(j.curve.Remaining(j.service), least)
		}
		sum += weights[i]
	}
	for i, j := range card {
		if weights[i] > 0 {
			j.rate = float64(share)/api.WholeGPU + spare*weights[i]/sum
		}
	}
}

// look lets the scheduler make a move, if it is time.
func (w *world) look() {
	if len(w.looks) == 0 || w.looks[0] > w.now {
		return
	}
	w.looks = w.looks[1:]
	view := speculate.View{Now: w.clock(), LastMove: w.lastMove, Fits: func(_ *speculate.Job, card *speculate.Card) bool { return len(card.Jobs) < jobsPerCard }}
	for _, jobs := range w.cards {
		card := &speculate.Card{Jobs: make([]*speculate.Job, len(jobs))}
		for i, j := range jobs {
			card.Jobs[i] = w.observe(j)
		}
		view.Cards = append(view.Cards, card)
	}
	move, ok := speculate.Policy{Rule: w.Rule, Restart: speculate.DefaultRestart}.Next(view)
	if !ok {
		return
	}
	for from, card := range view.Cards {
		if i := slices.Index(card.Jobs, move.Job); i >= 0 {
			j := w.cards[from][i]
			w.cards[from] = slices.Delete(w.cards[from], i, i+1)
			w.start(j, slices.Index(view.Cards, move.To), w.now+speculate.DefaultRestart.Seconds())
			j.movedAt, w.lastMove = view.Now, view.Now
			w.outcome.Moves++
		}
	}
}

// observe gives what the job's agent would export.
func (w *world) observe(j *job) *speculate.Job {
	seen := &speculate.Job{Share: share, Movable: true, MovedAt: j.movedAt}
	if j.startsAt <= w.now {
		status := j.curve.Status(w.clock(), j.service)
		seen.Progress = &status
	}
	return seen
}
