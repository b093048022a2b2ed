package gang

import (
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"gpushare.io/gpushare/scheduler/book"
)

// census is what can be counted from the book.
type census struct {
	// marker is the member that states the largest size.
	marker *book.Pod
	ours   bool
	// priority is that of its least important member, and created that of its oldest.
	priority int32
	created  time.Time

	// pending has the members that may be placed, oldest first; barred counts those that others' gates hold back.
	pending []*book.Pod
	barred  int
	// placed counts the members whose bind has been sent, bound those whose bind has landed, and done those that succeeded.
	placed, bound, done int
	// holders are the bound members to which we gave GPUs.
	holders []*book.Pod
	// lastBind is when the latest member was bound, and lastDeadline when the deleted ones should all be gone.
	lastBind, lastDeadline time.Time
}

func (q *Queue) count(g *gang) {
	c := census{priority: math.MaxInt32}
	live, controllers := sets.Set[types.UID]{}, sets.Set[types.UID]{}
	for pod := range q.book.Members(g.key) {
		live.Insert(pod.UID)
		controllers.Insert(pod.Controller)
		c.add(pod, q.book.Booking(pod.UID), pod.Scheduler == q.options.Scheduler)
	}
	slices.SortFunc(c.pending, book.OldestFirst)
	slices.SortFunc(c.holders, book.OldestFirst)

	if c.placed == 0 {
		// The run is over. Whatever comes under this name now must start whole again.
		g.succeeded, g.presumed, g.inherited = nil, 0, false
	}
	done := g.succeeded.Clone()
	for uid, controller := range q.finished[g.key] {
		// The last pods of a Job with more completions than its gang has members would otherwise wait for ever.
		if controller != "" && controllers.Has(controller) {
			done.Insert(uid)
		}
	}
	c.done = done.Difference(live).Len()

	if len(c.pending) != len(g.pending) || c.placed != g.placed || c.barred != g.barred || c.done != g.done || c.marker == nil ||
		g.marker == nil || c.marker.Gang != g.marker.Gang {
		g.reviewAt, g.report = time.Time{}, report{}
	}
	for uid := range g.calledAt {
		if q.book.Pending(uid) == nil {
			delete(g.calledAt, uid)
		}
	}
	g.census = c
}

func (c *census) add(pod *book.Pod, booking *book.Booking, ours bool) {
	if c.marker == nil || pod.Gang.Size > c.marker.Gang.Size {
		c.marker = pod
	}
	c.ours = c.ours || ours
	if booking != nil && booking.Ending() {
		c.lastDeadline = later(c.lastDeadline, pod.Deadline)
		return
	}
	c.priority = min(c.priority, pod.Priority)
	if c.created.IsZero() || pod.Created.Before(c.created) {
		c.created = pod.Created
	}
	switch {
	case booking != nil && booking.State == book.Bound:
		c.placed++
		c.bound++
		c.lastBind = later(c.lastBind, pod.BoundAt)
		if ours && pod.UsesGPU() {
			c.holders = append(c.holders, pod)
		}
	case booking != nil && booking.State == book.Binding:
		c.placed++
	case isBarred(pod):
		c.barred++
	case pod.Invalid == nil:
		c.pending = append(c.pending, pod)
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
