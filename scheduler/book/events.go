package book

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/placement"
)

// SetPod records what the API server reports of a pod.
func (b *Book) SetPod(pod *Pod) {
	old := b.bookings[pod.UID]
	known := b.pending[pod.UID] != nil || (old != nil && old.State == Bound)
	if pod.Ended || (pod.Node == "" && !pod.Deadline.IsZero()) {
		b.RemovePod(pod)
		return
	}
	b.delist(pod.UID)
	b.enlist(pod)
	switch {
	case pod.Node == "":
		// Any hold stays: this report may be older than our bind.
		b.pending[pod.UID] = pod
	case old != nil && old.State == Bound && reflect.DeepEqual(old.Pod.Cards, pod.Cards) && reflect.DeepEqual(old.needs, pod.Needs):
		old.Pod = pod
		old.Node.changes++
	default:
		delete(b.pending, pod.UID)
		b.settle(pod)
	}
	if !known && (pod.UsesGPU() || pod.Node == "") {
		b.Cluster.Observe(&pod.Needs)
	}
}

// RemovePod records that a pod is gone.
func (b *Book) RemovePod(pod *Pod) { b.removePod(pod.UID) }

func (b *Book) removePod(uid types.UID) {
	b.delist(uid)
	delete(b.pending, uid)
	b.drop(uid)
}

// ReplacePods records that these are all the pods there are.
// It keeps holds for pods that it has never heard of, which can be newer than the list.
func (b *Book) ReplacePods(pods []*Pod) {
	listed := make(sets.Set[types.UID], len(pods))
	for _, pod := range pods {
		listed.Insert(pod.UID)
	}
	for uid, booking := range b.bookings {
		if booking.State == Bound && !listed.Has(uid) {
			b.removePod(uid)
		}
	}
	for uid := range b.pending {
		if !listed.Has(uid) {
			b.removePod(uid)
		}
	}
	// Pods whose cards must be guessed go last, so that the guess avoids the others.
	for _, guessed := range []bool{false, true} {
		for _, pod := range pods {
			if (pod.Cards == nil) == guessed {
				b.SetPod(pod)
			}
		}
	}
}

// settle books a bound pod. One that skipped the extender names no cards, or not the node's.
// Until the agent has written its choice into the annotation, we make the choice that it will make.
func (b *Book) settle(pod *Pod) {
	node, cards := b.node(pod.Node), pod.Cards
	if !namesCards(pod, node) {
		b.bookings[pod.UID].Without(func() { cards = guess(pod, node) })
	}
	b.put(&Booking{Pod: pod, Node: node, Cards: cards, State: Bound})
}

func namesCards(pod *Pod, node *Node) bool {
	return slices.EqualFunc(pod.Needs.Request.Containers, node.Resolve(&pod.Needs, pod.Cards),
		func(container api.ContainerRequest, cards []int) bool { return container.GPUs == len(cards) })
}

func guess(pod *Pod, node *Node) api.Placement {
	choice, err := fit.Place(pod.Needs.Request, node.Cards(), fit.BestFit)
	if err != nil {
		return pod.Cards
	}
	return choice.Placement(pod.Needs.Request, node.Cards())
}

// SetNode records what the API server reports of a node.
func (b *Book) SetNode(spec NodeSpec) {
	node := b.node(spec.Name)
	if node.present && reflect.DeepEqual(node.spec, spec) {
		return
	}
	node.present, node.freedAt = true, b.Now()
	b.equip(node, spec)
	for _, booking := range slices.Clone(node.bookings) {
		if booking.State == Bound && (!namesCards(booking.Pod, node) || !reflect.DeepEqual(booking.Cards, booking.Pod.Cards)) {
			b.settle(booking.Pod)
		}
	}
	b.markFreed(node)
}

// RemoveNode records that a node is gone. Its pods stay booked, in case it comes back before they go.
func (b *Book) RemoveNode(spec NodeSpec) {
	if node := b.nodes[spec.Name]; node != nil {
		node.present = false
		b.equip(node, NodeSpec{})
		b.markFreed(node)
	}
}

// ReplaceNodes records that these are all the nodes there are.
func (b *Book) ReplaceNodes(specs []NodeSpec) {
	listed := make(sets.Set[string], len(specs))
	for _, spec := range specs {
		listed.Insert(spec.Name)
		b.SetNode(spec)
	}
	for name := range b.nodes {
		if !listed.Has(name) {
			b.RemoveNode(NodeSpec{Name: name})
		}
	}
}

func (b *Book) node(name string) *Node {
	if b.nodes[name] == nil {
		b.nodes[name] = &Node{Node: b.Cluster.SetNode(name, placement.Host{}, nil)}
	}
	return b.nodes[name]
}

func (b *Book) equip(node *Node, spec NodeSpec) {
	node.spec = spec
	b.tellNode()
	b.Cluster.SetNode(node.Name(), spec.Allocatable, spec.Inventory.Cards)
	for _, booking := range node.bookings {
		booking.choice = nil
	}
}
