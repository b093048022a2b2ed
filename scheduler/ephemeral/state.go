// Package ephemeral keeps the extended resources in node status in step with the EphemeralResource objects.
// From there on it is Kubernetes that enforces them, whichever scheduler a pod names.
package ephemeral

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// State is the part of the cluster that decides where resources are offered.
type State struct {
	Nodes []Node
	// Anchors has the node of each live pod that a resource names.
	Anchors map[types.NamespacedName]string
}

// Node is a node, and what its pods hold of ephemeral resources.
type Node struct {
	book.NodeSpec
	Held book.Extended
}

// readState copies the state out of the book, which the caller has locked.
func readState(b *book.Book, anchors sets.Set[types.NamespacedName]) State {
	state := State{Anchors: map[types.NamespacedName]string{}}
	for node := range b.Nodes() {
		spec, exists := node.Spec()
		if !exists {
			continue
		}
		n := Node{NodeSpec: spec}
		for booking := range node.Bookings() {
			if booking.State != book.Bound {
				continue
			}
			n.hold(booking.Pod)
			if name := nameOf(booking.Pod); anchors.Has(name) && !booking.Ending() {
				state.Anchors[name] = spec.Name
			}
		}
		state.Nodes = append(state.Nodes, n)
	}
	return state
}

func (n *Node) hold(pod *book.Pod) {
	for name, amount := range pod.Extended {
		if api.IsEphemeral(name) {
			if n.Held == nil {
				n.Held = book.Extended{}
			}
			n.Held[name] += amount
		}
	}
}

func nameOf(pod *book.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

func anchorOf(resource *api.EphemeralResource) types.NamespacedName {
	return types.NamespacedName{Namespace: resource.Namespace, Name: resource.Spec.Pod}
}
