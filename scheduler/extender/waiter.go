package extender

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
)

// watchLag is how long kube-scheduler may know of a pod before our own watch does.
const watchLag = 10 * time.Second

// waiter is what kube-scheduler's last attempt told us about a pod that found no place.
type waiter struct {
	pod   *book.Pod
	tried time.Time
	// filtered says that the attempt reached our filter. Waking works only then:
	// kube-scheduler sees no reason to try again a pod that only its own filters refused.
	filtered bool
	// offered has the nodes that lacked only room on a card. It can be long, so it is kept only for a review that may preempt.
	offered []*placement.Node
	// contested has the nodes that kube-scheduler would offer once the listed pods had gone.
	contested  map[string][]types.UID
	fragmented bool

	// reviewAt is when to consider preempting; zero if that is done.
	reviewAt time.Time
	// overBudget says that only disruption budgets kept it from preempting.
	overBudget bool

	// due says that it should be woken, and woken that it has been since that attempt.
	due, woken bool
}

// await notes a failed attempt. The preempt call of an attempt adds to what its filter call said.
func (e *Extender) await(pod *book.Pod) *waiter {
	now := e.Book.Now()
	w := &waiter{pod: pod, tried: now, reviewAt: now.Add(attemptTime)}
	if old := e.waiters[pod.UID]; old != nil {
		w.overBudget = old.overBudget
		if now.Sub(old.tried) < book.SchedulerLag {
			w.filtered, w.offered, w.fragmented = old.filtered, old.offered, old.fragmented
		}
		// A pod that is tried without pause must still get its review.
		if !old.reviewAt.IsZero() && old.reviewAt.Before(w.reviewAt) {
			w.reviewAt = old.reviewAt
		}
	}
	e.waiters[pod.UID] = w
	return w
}

// reconsider brings about another review, after a new attempt if we can have one.
func (w *waiter) reconsider(now time.Time) {
	if w.filtered {
		w.due = true
	} else {
		w.reviewAt = now
	}
}

// waitersWhere returns the waiters that match, in the order in which kube-scheduler serves them.
func (e *Extender) waitersWhere(match func(*waiter) bool) []*waiter {
	var matching []*waiter
	for _, w := range e.waiters {
		if match(w) {
			matching = append(matching, w)
		}
	}
	slices.SortFunc(matching, func(a, b *waiter) int { return book.QueueOrder(a.pod, b.pod) })
	return matching
}

func (e *Extender) forgetWaiters() {
	maps.DeleteFunc(e.waiters, func(uid types.UID, w *waiter) bool {
		return e.Book.Pending(uid) == nil && e.Book.Now().Sub(w.tried) > watchLag
	})
}

// Fragmented returns the pods, most important first, that wait only because the free shares are spread
// over too many cards, and for which no room is being made.
func (e *Extender) Fragmented() []*corev1.Pod {
	e.Book.Lock()
	defer e.Book.Unlock()
	var pods []*corev1.Pod
	for _, w := range e.waitersWhere(func(w *waiter) bool { return w.fragmented && e.Book.Booking(w.pod.UID) == nil }) {
		// Once kube-scheduler's own filters refuse every node, autoscalers see the pod themselves.
		if pod := e.Book.Pending(w.pod.UID); pod != nil && strings.Contains(pod.Unschedulable(), cannotTake) {
			pods = append(pods, pod.Object)
		}
	}
	return pods
}
