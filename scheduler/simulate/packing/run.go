// Package packing offers pods to the real placement code, and measures how much GPU capacity it leaves unallocated.
package packing

import (
	"context"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/placement"
)

// progressStep is how many pods are offered between reports of progress.
const progressStep = 256

// Run is one pass over a list of pods: each is offered once, in order, with no knowledge of the next.
type Run struct {
	Nodes  []Node
	Pods   []Pod
	Policy placement.Policy
	// StockCPUOnly places pods that need no GPU as the default scheduler would, and not by the policy.
	StockCPUOnly bool
}

// Outcome is what became of a [Run].
type Outcome struct {
	// Places has an entry for each pod.
	Places []Place
	// Unallocated is the percent of shares that was free when each whole percent of capacity, from 0, had arrived.
	Unallocated []float64
	// Final is that percent after the last pod.
	Final float64
}

// Place is where a pod went. A refused pod has no Node.
type Place struct {
	Pod   *Pod
	Node  string
	Cards []int
}

// Capacity returns the shares of the nodes' healthy cards.
func Capacity(nodes []Node) int {
	var shares int
	for _, node := range nodes {
		for _, card := range node.Cards {
			if card.Fault == "" {
				shares += api.WholeGPU
			}
		}
	}
	return shares
}

// Play offers the pods, and tells progress each further fraction that is done. The nodes must have some capacity.
func (r Run) Play(ctx context.Context, progress func(float64)) (Outcome, error) {
	w, capacity := newWorld(r), Capacity(r.Nodes)
	outcome := Outcome{Places: make([]Place, len(r.Pods)), Unallocated: []float64{100}, Final: 100}
	for i := range r.Pods {
		if i%progressStep == 0 {
			if err := ctx.Err(); err != nil {
				return Outcome{}, err
			}
			progress(float64(min(progressStep, len(r.Pods)-i)) / float64(len(r.Pods)))
		}
		outcome.Places[i] = w.offer(&r.Pods[i])
		outcome.Final = 100 * float64(capacity-w.allocated) / float64(capacity)
		for len(outcome.Unallocated) <= min(100*w.arrived/capacity, maxLoad) {
			outcome.Unallocated = append(outcome.Unallocated, outcome.Final)
		}
	}
	return outcome, nil
}

// Count returns how many pods with at least that many GPUs were offered, and how many of those placed.
func (o Outcome) Count(gpus int) (offered, placed int) {
	for _, place := range o.Places {
		if place.Pod.Request.MostGPUs() >= gpus {
			offered++
			if place.Node != "" {
				placed++
			}
		}
	}
	return offered, placed
}
