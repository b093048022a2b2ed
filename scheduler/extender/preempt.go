package extender

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"k8s.io/utils/ptr"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/preempt"
)

const (
	// attemptTime lets an attempt's preempt call follow its filter call, so that one plan weighs the nodes of both.
	attemptTime = 100 * time.Millisecond
	// promiseLifetime is how long freed room waits for its pod. It is renewed while victims are ending.
	promiseLifetime = time.Minute
)

// Preempt notes the nodes on which kube-scheduler would preempt, and leaves it none: it would delete
// pods that free a node and not a card, and past their disruption budgets. The preempt chore evicts instead.
// Newer versions also list nodes with no victims, which only we refused.
func (e *Extender) Preempt(args *extenderv1.ExtenderPreemptionArgs) *extenderv1.ExtenderPreemptionResult {
	if pod := book.PodOf(args.Pod); pod.Invalid == nil && !pod.IsPlaceholder() {
		contested := make(map[string][]types.UID, len(args.NodeNameToMetaVictims))
		for node, victims := range args.NodeNameToMetaVictims {
			contested[node] = nil
			for _, victim := range ptr.Deref(victims, extenderv1.MetaVictims{}).Pods {
				contested[node] = append(contested[node], types.UID(victim.UID))
			}
		}
		e.Book.Locked(func() {
			if e.awaitsGang(pod) {
				e.Gangs.Heard(pod, slices.Collect(maps.Keys(contested)))
			} else {
				e.await(pod).contested = contested
			}
		})
	}
	return &extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: map[string]*extenderv1.MetaVictims{}}
}

// preempt makes room for the waiters that outrank other pods, most important first.
func (e *Extender) preempt(ctx context.Context) {
	var due []*waiter
	e.Book.Locked(func() {
		now := e.Book.Now()
		due = e.waitersWhere(func(w *waiter) bool {
			return !w.reviewAt.IsZero() && !now.Before(w.reviewAt) && e.Book.Pending(w.pod.UID) != nil
		})
	})
	memo := &preempt.Memo{Book: e.Book}
	for _, w := range due {
		var nodes []string
		e.Book.Locked(func() { w, nodes = e.review(w.pod.UID) })
		if len(nodes) > 0 {
			e.makeRoom(ctx, w, nodes, memo)
		}
	}
}

// review returns the pod's waiter, and the nodes on which to look for victims, if it needs any.
func (e *Extender) review(uid types.UID) (*waiter, []string) {
	w := e.waiters[uid]
	if w == nil {
		return nil, nil
	}
	nodes := slices.AppendSeq(namesOf(w.offered), maps.Keys(w.contested))
	w.offered, w.reviewAt = nil, time.Time{}

	if hold := e.Book.Booking(uid); hold != nil {
		if hold.State != book.Promised || e.keepPromise(w, hold) {
			w.reviewAt = e.Book.Now().Add(book.SchedulerLag)
			return w, nil
		}
		e.Book.Release(uid)
		if e.Book.Now().Sub(w.tried) > book.SchedulerLag {
			w.reconsider(e.Book.Now())
			return w, nil
		}
	}
	if !e.mayPreempt(w.pod) {
		w.contested = nil
		return w, nil
	}
	return w, nodes
}

func (e *Extender) mayPreempt(pod *book.Pod) bool {
	return e.Evictor != nil && pod.MayPreempt() && e.Book.HasBelow(pod.Priority)
}

// keepPromise reports whether the promised node will take the pod with no more victims.
func (e *Extender) keepPromise(w *waiter, hold *book.Booking) bool {
	plan, err := preempt.On(e.Book, hold.Node, w.pod, nil)
	if err != nil || len(plan.Victims) > 0 {
		return false
	}
	if !e.hasRoom(w.pod, hold.Node) {
		return e.keep(w.pod, plan) == nil
	}
	// From here on the promise runs out, unless the pod comes for it.
	w.due = w.due || (!w.woken && e.Book.Now().Sub(hold.Node.FreedAt()) > book.SchedulerLag)
	return !refusedDespiteRoom(w, hold.Node)
}

func (e *Extender) hasRoom(pod *book.Pod, node *book.Node) (room bool) {
	e.Book.Booking(pod.UID).Without(func() {
		_, err := node.Place(&pod.Needs)
		room = err == nil && node.HostFits(&pod.Needs)
	})
	return room
}

// refusedDespiteRoom reports, for a node with room, whether kube-scheduler knew of that room in its last attempt.
// Then something that we do not count stands in the way, such as a host port or anti-affinity.
func refusedDespiteRoom(w *waiter, node *book.Node) bool {
	return w.tried.Sub(node.FreedAt()) > book.SchedulerLag
}
