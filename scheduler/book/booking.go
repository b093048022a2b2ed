package book

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/placement"
)

// State says how firm a booking is. A pod's booking passes through them in order, and may start at any.
type State int

const (
	// Promised keeps a place for a pod that cannot take it yet. It may overlap pods that are leaving.
	Promised State = iota
	// Reserved keeps a free place from the filter call to the bind call.
	Reserved
	// Binding keeps a place whose bind was sent. It never expires, as a write that seemed to fail may have landed.
	Binding
	// Bound is what the API server reports.
	Bound
)

func (s State) String() string { return [...]string{"promised", "reserved", "binding", "bound"}[s] }

// Booking is one pod's place.
type Booking struct {
	Pod   *Pod
	Node  *Node
	Cards api.Placement
	State State
	// Until is when a hold expires or, if it is Binding, when the API server should be asked what became of it.
	Until time.Time

	// Evicted is set by [Book.MarkEvicted].
	Evicted bool

	sparedUntil time.Time
	// needs is the booking's identity in the node's placement state.
	needs placement.Pod
	// heirless marks a hold for a pod that does not exist yet.
	heirless bool
	// choice is remembered until the node's cards change.
	choice fit.Choice
}

// Choice returns the indexes of its cards. The caller must not change them.
func (b *Booking) Choice() fit.Choice {
	if b.choice == nil {
		b.choice = b.Node.Resolve(&b.needs, b.Cards)
	}
	return b.choice
}

// PodsOf returns the pod of each booking.
func PodsOf(bookings []*Booking) []*Pod {
	pods := make([]*Pod, len(bookings))
	for i, booking := range bookings {
		pods[i] = booking.Pod
	}
	return pods
}

// Without runs try as if the booking, which may be nil, were not there. try must not change the book.
func (b *Booking) Without(try func()) {
	if b != nil {
		b.lift()
		defer b.lay()
	}
	try()
}

func (b *Booking) lay() {
	b.Node.Add(&b.needs, b.Cards)
	b.Node.changes++
	if b.State == Promised {
		b.Node.promised++
	}
}

func (b *Booking) lift() {
	b.Node.Remove(&b.needs)
	b.Node.changes++
	if b.State == Promised {
		b.Node.promised--
	}
}

// put makes the booking its pod's only one.
func (b *Book) put(booking *Booking) {
	uid := booking.Pod.UID
	booking.needs = booking.Pod.Needs
	old := b.bookings[uid]
	if old != nil {
		booking.Evicted, booking.sparedUntil = old.Evicted, old.sparedUntil
		b.unlink(old)
	}
	booking.lay()
	booking.Node.bookings = append(booking.Node.bookings, booking)
	b.bookings[uid] = booking
	b.priorities[booking.Pod.Priority]++
	if booking.State != Bound {
		b.holds[uid] = booking
	}
	if old != nil && (old.Node != booking.Node || old.needs.Host != booking.needs.Host || !reflect.DeepEqual(old.Cards, booking.Cards)) {
		b.markFreed(old.Node)
	}
}

func (b *Book) drop(pod types.UID) {
	if booking := b.bookings[pod]; booking != nil {
		if booking.State != Promised {
			booking.Node.freedAt = b.Now()
		}
		b.unlink(booking)
		b.markFreed(booking.Node)
		b.tellVacated(booking)
	}
}

func (b *Book) unlink(booking *Booking) {
	booking.lift()
	booking.Node.bookings = slices.DeleteFunc(booking.Node.bookings, func(other *Booking) bool { return other == booking })
	delete(b.bookings, booking.Pod.UID)
	delete(b.holds, booking.Pod.UID)
	if b.priorities[booking.Pod.Priority]--; b.priorities[booking.Pod.Priority] == 0 {
		delete(b.priorities, booking.Pod.Priority)
	}
}

func (b *Book) markFreed(node *Node) {
	if !node.present && len(node.bookings) == 0 {
		delete(b.nodes, node.Name())
		delete(b.freed, node)
		b.Cluster.RemoveNode(node.Name())
		return
	}
	b.freed[node] = struct{}{}
	node.changes++
}
