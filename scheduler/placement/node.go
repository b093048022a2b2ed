package placement

import (
	"slices"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
)

// Node is a machine with the pods that are booked on it.
// Add and Remove are cheap, undo each other exactly and teach the policy nothing.
type Node struct {
	Stock
	allocatable Host
	// open has the healthy cards that are not full. freeShare is their sum, and empty counts those with nothing booked.
	open             []slot
	freeShare, empty int
	wiring           wiring

	name     string
	cluster  *Cluster
	kinds    []int
	layout   string
	bookings []booking
}

type booking struct {
	pod       *Pod
	placement api.Placement
}

// Name returns the node's name.
func (n *Node) Name() string { return n.name }

// Add records that the pod is on the node, whether or not it fits. Cards that the node lacks are ignored.
func (n *Node) Add(pod *Pod, placement api.Placement) {
	b := booking{pod, placement}
	n.bookings = append(n.bookings, b)
	n.book(b)
	n.summarize()
}

// Remove undoes [Node.Add]. It does nothing if the pod is not on the node.
func (n *Node) Remove(pod *Pod) {
	i := slices.IndexFunc(n.bookings, func(b booking) bool { return b.pod == pod })
	if i < 0 {
		return
	}
	n.release(n.bookings[i])
	n.bookings = slices.Delete(n.bookings, i, i+1)
	n.summarize()
}

func (n *Node) set(allocatable Host, cards []api.Card) {
	for _, b := range n.bookings {
		n.release(b)
	}
	n.allocatable, n.free = allocatable, allocatable
	n.cards, n.kinds = fit.Empty(cards), make([]int, len(cards))
	for i, card := range cards {
		n.kinds[i] = n.cluster.hardware.kind(card)
	}
	n.layout, n.wiring = layout(n.kinds), newWiring(n.cards)
	for _, b := range n.bookings {
		n.book(b)
	}
	n.summarize()
}

func (n *Node) book(b booking) {
	choice := n.Resolve(b.pod, b.placement)
	n.Stock.Add(b.pod, choice)
	n.countGroups(b.pod, choice, 1)
}

func (n *Node) release(b booking) {
	choice := n.Resolve(b.pod, b.placement)
	n.Stock.Remove(b.pod, choice)
	n.countGroups(b.pod, choice, -1)
}

func (n *Node) countGroups(pod *Pod, choice fit.Choice, delta int) {
	n.cluster.owners.count(pod.Owner, n, choice, delta)
	n.cluster.gangs.count(pod.Gang, n, choice, delta)
}

// summarize brings up to date all that is derived from the cards.
func (n *Node) summarize() {
	n.cluster.supply.count(n, -1)
	n.open, n.freeShare, n.empty = n.open[:0], 0, 0
	for i := range n.cards {
		if card := &n.cards[i]; card.Fault == "" && card.Free().Share > 0 {
			s := n.slot(i, card)
			n.open = append(n.open, s)
			n.freeShare += s.free.Share
			if s.isEmpty() {
				n.empty++
			}
		}
	}
	n.wiring.update(n)
	n.cluster.supply.count(n, 1)
}

func (n *Node) slot(index int, card *fit.Card) slot {
	return slot{index, n.kinds[index], card.Free(), api.WholeGPU / float64(max(card.Memory, 1))}
}
