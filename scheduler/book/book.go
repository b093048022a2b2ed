// Package book is the scheduler's picture of the cluster: who has which part of which card,
// and which places are held for pods that have yet to arrive.
// It lives in memory, and is rebuilt from nodes and pods alone. It does no I/O.
package book

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/scheduler/placement"
)

// Book has at most one [Booking] for each pod, so a pod is never counted twice on its way from held to bound.
// Its methods do not lock: the caller holds the mutex over a whole decision, from choosing a place to holding it.
type Book struct {
	sync.Mutex
	// Cluster chooses places. Only the book may change it.
	Cluster *placement.Cluster
	Now     func() time.Time

	nodes    map[string]*Node
	bookings map[types.UID]*Booking
	// holds are the bookings that are not Bound.
	holds   map[types.UID]*Booking
	pending map[types.UID]*Pod
	// priorities counts the bookings of each priority.
	priorities map[int32]int
	budgets    map[string]map[string]*Budget
	gangs      map[string]map[types.UID]*Pod
	observers  []Observer

	freed         map[*Node]struct{}
	budgetsEased  bool
	budgetChanges int
}

// New returns an empty book.
func New(policy placement.Policy, now func() time.Time) *Book {
	return &Book{
		Cluster:    placement.NewCluster(policy),
		Now:        now,
		nodes:      map[string]*Node{},
		bookings:   map[types.UID]*Booking{},
		holds:      map[types.UID]*Booking{},
		pending:    map[types.UID]*Pod{},
		priorities: map[int32]int{},
		budgets:    map[string]map[string]*Budget{},
		gangs:      map[string]map[types.UID]*Pod{},
		freed:      map[*Node]struct{}{},
	}
}

// Locked runs a step that reads or changes the book. Writes to the API server are made between such steps.
func (b *Book) Locked(step func()) {
	b.Lock()
	defer b.Unlock()
	step()
}

// Node returns the node of that name, or nil.
func (b *Book) Node(name string) *Node { return b.nodes[name] }

// Revision rises whenever the node, a booking on it or any disruption budget changes.
func (b *Book) Revision(node *Node) int { return node.changes + b.budgetChanges }

// Nodes yields every node, in no fixed order.
func (b *Book) Nodes() iter.Seq[*Node] { return maps.Values(b.nodes) }

// Booking returns the place that the pod has or is held, or nil.
func (b *Book) Booking(pod types.UID) *Booking { return b.bookings[pod] }

// Holds yields the bookings that are not [Bound]. One may be released meanwhile.
func (b *Book) Holds() iter.Seq[*Booking] { return maps.Values(b.holds) }

// Pending returns the pod if it exists and waits for a node, or nil.
func (b *Book) Pending(pod types.UID) *Pod { return b.pending[pod] }

// AllPending yields the pods that wait for a node.
func (b *Book) AllPending() iter.Seq[*Pod] { return maps.Values(b.pending) }

// HasBelow reports whether anything booked has a lower priority than that.
func (b *Book) HasBelow(priority int32) bool {
	for other := range b.priorities {
		if other < priority {
			return true
		}
	}
	return false
}

// TakeRelief returns what may have helped a waiting pod since it was last called:
// the nodes that gained room, and whether a disruption budget came to allow more.
func (b *Book) TakeRelief() (freed []*Node, budgetsEased bool) {
	freed, budgetsEased = slices.Collect(maps.Keys(b.freed)), b.budgetsEased
	b.freed, b.budgetsEased = map[*Node]struct{}{}, false
	return freed, budgetsEased
}
