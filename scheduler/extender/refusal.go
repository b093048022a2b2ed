package extender

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
)

const (
	cannotTake = "cannot take the pod: "
	// maxNamedNodes bounds the nodes that a refusal names. kube-scheduler only counts them,
	// and would spend longer reading thousands than on the whole attempt.
	maxNamedNodes = placement.MaxListed
)

// refusal is what some nodes have in common. Its reason completes "3 node(s) ...".
type refusal struct {
	// nodes need not name them all if there are more than maxNamedNodes.
	nodes  []string
	count  int
	reason string
}

// refuse marks every node as beyond the help of kube-scheduler's preemption, which cannot see cards.
// Nodes that are left out count as such too.
func refuse(refusals ...refusal) *extenderv1.ExtenderFilterResult {
	failed := extenderv1.FailedNodesMap{}
	for _, r := range refusals {
		nodes, message := r.nodes, "node(s) "+r.reason
		if r.count > maxNamedNodes {
			nodes, message = nodes[:1], fmt.Sprintf("group of %d nodes %s", r.count, r.reason)
		}
		for _, node := range nodes {
			failed[node] = message
		}
	}
	return &extenderv1.ExtenderFilterResult{NodeNames: &[]string{}, FailedAndUnresolvableNodes: failed}
}

// refuseAll gives every offered node the same reason.
func refuseAll(offered []string, reason string) *extenderv1.ExtenderFilterResult {
	return refuse(refusal{offered, len(offered), reason})
}

// refusals says why none of the nodes takes the pod, the largest group first, and whether one would if it were empty.
func (e *Extender) refusals(pod *book.Pod, nodes candidates) (refusals []refusal, fragmented bool) {
	byReason := map[string]refusal{}
	add := func(why error, names []string, count int) {
		reason := cannotTake + why.Error()
		byReason[reason] = refusal{append(names, byReason[reason].nodes...), count + byReason[reason].count, reason}
	}
	for err, names := range nodes.refusing {
		add(err, names, len(names))
	}
	for _, group := range e.Book.Cluster.Explain(&pod.Needs, nodes.usable()) {
		add(group.Reason, namesOf(group.Nodes), group.Count)
		fragmented = fragmented || fitsEmpty(pod, group.Nodes[0])
	}
	refusals = slices.SortedFunc(maps.Values(byReason), func(a, b refusal) int {
		return cmp.Or(b.count-a.count, cmp.Compare(a.reason, b.reason))
	})
	return refusals, fragmented
}

func fitsEmpty(pod *book.Pod, node *placement.Node) bool {
	cards := slices.Clone(node.Cards())
	for i := range cards {
		cards[i].Booked, cards[i].Links = fit.Load{}, nil
	}
	_, err := fit.Place(pod.Needs.Request, cards, fit.BestFit)
	return err == nil
}
