package book

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
)

// ErrBinding says that a pod's place can no longer change, because a bind was sent for it.
var ErrBinding = errors.New("the pod is bound already, or an earlier bind has yet to be confirmed")

// Hold keeps a place for the pod, instead of any that it was held, and does not ask whether it fits.
// kube-scheduler never says that it gave up on a pod, so the hold expires.
func (b *Book) Hold(pod *Pod, state State, node *Node, cards api.Placement, lifetime time.Duration) error {
	if old := b.bookings[pod.UID]; old != nil && old.State >= Binding {
		return ErrBinding
	}
	b.put(&Booking{Pod: pod, Node: node, Cards: cards, State: state, Until: b.Now().Add(lifetime)})
	return nil
}

// HoldForReplacement promises a place to the pod that a controller will make in place of a bound one.
// It returns the UID under which the place is booked until [Book.Inherit] passes it on.
func (b *Book) HoldForReplacement(pod *Pod, node *Node, cards api.Placement, lifetime time.Duration) types.UID {
	heir := *pod
	heir.UID, heir.Node, heir.Cards = "replacement-of-"+pod.UID, "", nil
	b.put(&Booking{Pod: &heir, Node: node, Cards: cards, State: Promised, Until: b.Now().Add(lifetime), heirless: true})
	return heir.UID
}

// Inherit gives a pod with no place one that is held for a replacement from its controller, with the same needs.
func (b *Book) Inherit(pod *Pod) {
	if pod.Controller == "" || b.bookings[pod.UID] != nil {
		return
	}
	for _, hold := range b.holds {
		if hold.heirless && hold.Pod.Controller == pod.Controller && reflect.DeepEqual(hold.needs, pod.Needs) {
			b.unlink(hold)
			b.put(&Booking{Pod: pod, Node: hold.Node, Cards: hold.Cards, State: Promised, Until: hold.Until})
			return
		}
	}
}

// Displace releases the places held for less important replacements that are in the way of a promise.
// Any other promise has a pod or a gang that sees to that itself.
func (b *Book) Displace(promise *Booking) {
	if slices.ContainsFunc(promise.Node.bookings, func(other *Booking) bool { return other.Leaving(b.Now()) }) {
		return // There may be room for both once it has gone.
	}
	for _, other := range slices.Clone(promise.Node.bookings) {
		if other.heirless && other.Pod.Priority < promise.Pod.Priority && other.Check() != nil && promise.Check() != nil {
			b.drop(other.Pod.UID)
		}
	}
}

// Check reports why the pod could not be bound to its held place now.
func (b *Booking) Check() (err error) {
	b.Without(func() {
		if err = b.Node.Refuses(b.Pod); err == nil {
			err = b.Node.Check(&b.needs, b.Cards)
		}
	})
	return err
}

// Commit checks the pod's place on the node once more, and makes it [Binding].
// If the place is elsewhere, has expired or no longer fits, it chooses cards again.
func (b *Book) Commit(uid types.UID, nodeName string, confirmWithin time.Duration) (*Pod, api.Placement, error) {
	pod, hold, node := b.pending[uid], b.bookings[uid], b.nodes[nodeName]
	switch {
	case hold != nil && hold.State >= Binding:
		return nil, nil, ErrBinding
	case hold != nil && hold.Node == node && hold.Check() == nil:
		return hold.Pod, hold.Cards, b.Hold(hold.Pod, Binding, node, hold.Cards, confirmWithin)
	case hold != nil:
		pod = hold.Pod
		b.drop(uid)
	case pod == nil:
		return nil, nil, errors.New("the pod no longer waits for a node")
	}
	if err := node.Refuses(pod); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", nodeName, err)
	}
	cards, err := node.Place(&pod.Needs)
	if err != nil {
		return nil, nil, fmt.Errorf("%s no longer has room: %w", nodeName, err)
	}
	return pod, cards, b.Hold(pod, Binding, node, cards, confirmWithin)
}

// Release gives up the place that is held for the pod, if any. Release a [Binding] one only when the bind is known to have failed.
func (b *Book) Release(pod types.UID) {
	if b.holds[pod] != nil {
		b.drop(pod)
	}
}

// ReleasePromise is [Book.Release], unless the pod has come for its place.
func (b *Book) ReleasePromise(pod types.UID) {
	if hold := b.holds[pod]; hold != nil && hold.State == Promised {
		b.drop(pod)
	}
}

// Expire releases the holds whose time is up, and returns the pods whose binds are overdue for confirming.
func (b *Book) Expire() (unconfirmed []*Pod) {
	now := b.Now()
	for uid, hold := range b.holds {
		switch {
		case now.Before(hold.Until):
		case hold.State == Binding:
			unconfirmed = append(unconfirmed, hold.Pod)
		default:
			b.drop(uid)
		}
	}
	return unconfirmed
}
