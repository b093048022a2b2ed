// Package preempt chooses the pods to evict so that a more important one has room on a card.
// It only reads the book.
package preempt

import (
	"errors"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// Reasons why a node has no plan.
var (
	ErrNoRoom = errors.New("evicting every less important pod that may be disrupted would not make room")
	ErrBudget = errors.New("disruption budgets protect the less important pods whose room it needs")
)

// Plan makes room for a pod on one node.
type Plan struct {
	Node *book.Node
	// Victims is empty if the pods that are leaving anyway make room enough.
	Victims []*book.Pod
	// Cards is the pod's place once they are gone.
	Cards api.Placement
}

// On returns the least harmful plan for the node. Those of the required pods that are still there are among its victims.
func On(b *book.Book, node *book.Node, pod *book.Pod, required []types.UID) (Plan, error) {
	if err := node.Closed(pod); err != nil {
		return Plan{}, err
	}
	s := newScene(b, node, pod)
	victims, err := s.choose(required)
	if err != nil {
		return Plan{}, err
	}
	choice, fits := s.without(victims).BestFit(&pod.Needs)
	if !fits {
		return Plan{}, ErrNoRoom
	}
	plan := Plan{Node: node, Cards: choice.Placement(pod.Needs.Request, node.Cards())}
	for _, victim := range victims {
		if !slices.Contains(plan.Victims, victim.pod) {
			plan.Victims = append(plan.Victims, book.PodsOf(b.Fellows(b.Booking(victim.pod.UID)))...)
		}
	}
	if Overdrawn(b, plan.Victims) != nil {
		return Plan{}, ErrBudget
	}
	return plan, nil
}

// Compare orders plans from the least harmful: by their most important victim, then by the number of victims,
// then by the sum of their priorities, then by how long the oldest has run.
func Compare(a, b Plan) int {
	x, y := harmOf(a), harmOf(b)
	return slices.Compare(x[:], y[:])
}

func harmOf(plan Plan) [4]int64 {
	highest, sum, oldest := int64(math.MinInt64), int64(0), int64(math.MaxInt64)
	for _, victim := range plan.Victims {
		highest = max(highest, int64(victim.Priority))
		sum += int64(victim.Priority)
		oldest = min(oldest, victim.Created.Unix())
	}
	return [...]int64{highest, int64(len(plan.Victims)), sum, -oldest}
}
