package extender

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/evict"
	"gpushare.io/gpushare/scheduler/preempt"
)

// planner plans on a node for the cards, CPU and memory of one pod.
type planner func(*book.Node) (preempt.Plan, error)

// makeRoom finds the least harmful plan, promises its room to the pod, and evicts its victims.
func (e *Extender) makeRoom(ctx context.Context, w *waiter, nodes []string, memo *preempt.Memo) {
	plan, err := e.bestPlan(w, nodes, memo.For(w.pod))
	var newlyOverBudget bool
	e.Book.Locked(func() {
		if err == nil {
			plan, err = e.promise(w, plan.Node.Name())
		}
		overBudget := errors.Is(err, preempt.ErrBudget)
		w.overBudget, newlyOverBudget = overBudget, overBudget && !w.overBudget
	})
	switch {
	case newlyOverBudget:
		e.Events.Event(w.pod.Reference(), corev1.EventTypeWarning, "PreemptionBlocked", "Cannot preempt: "+err.Error())
	case err == nil && len(plan.Victims) > 0:
		e.evict(ctx, w, plan)
	}
}

// bestPlan locks the book for one node at a time, so that a search of thousands does not hold up Filter.
func (e *Extender) bestPlan(w *waiter, nodes []string, forRoom planner) (preempt.Plan, error) {
	best, failure := preempt.Plan{}, preempt.ErrNoRoom
	for _, node := range nodes {
		e.Book.Locked(func() {
			switch plan, err := e.planOn(w, node, forRoom); {
			case err == nil && (failure != nil || preempt.Compare(plan, best) < 0):
				best, failure = plan, nil
			case errors.Is(err, preempt.ErrBudget) && failure != nil:
				failure = err
			}
		})
	}
	return best, failure
}

// promise plans on the node once more, as the book has been unlocked, and keeps the room before anyone is evicted.
func (e *Extender) promise(w *waiter, node string) (preempt.Plan, error) {
	if e.Book.Booking(w.pod.UID) != nil || e.Book.Pending(w.pod.UID) == nil {
		return preempt.Plan{}, errors.New("the pod no longer needs room")
	}
	plan, err := e.planOn(w, node, func(node *book.Node) (preempt.Plan, error) { return preempt.On(e.Book, node, w.pod, nil) })
	if err != nil {
		w.reconsider(e.Book.Now())
		return plan, err
	}
	w.reviewAt = e.Book.Now().Add(book.SchedulerLag)
	return plan, e.keep(w.pod, plan)
}

// keep promises the plan's room to the pod.
func (e *Extender) keep(pod *book.Pod, plan preempt.Plan) error {
	if err := e.Book.Hold(pod, book.Promised, plan.Node, plan.Cards, promiseLifetime); err != nil {
		return err
	}
	e.Book.Displace(e.Book.Booking(pod.UID))
	return nil
}

func (e *Extender) evict(ctx context.Context, w *waiter, plan preempt.Plan) {
	node := plan.Node.Name()
	// Other tenants may read this event, so it names the pod by UID, as kube-scheduler's does.
	evicted, err := e.Evictor.Evict(ctx, plan.Victims, "Preempted", fmt.Sprintf("Preempted by pod %s, of priority %d, on node %s", w.pod.UID, w.pod.Priority, node))
	e.Metrics.preempted.Add(float64(len(evicted)))

	e.Book.Lock()
	defer e.Book.Unlock()
	e.Book.MarkEvicted(evicted...)
	var refused *evict.RefusedError
	if !errors.As(err, &refused) {
		e.Events.Event(w.pod.Reference(), corev1.EventTypeNormal, "Preempting", fmt.Sprintf("Evicted %d pod(s) from node %s, whose room is kept for this pod", len(evicted), node))
		return
	}
	// The next review finds that the promise cannot be kept, and plans again without this pod.
	slog.Warn("Could not preempt", "pod", w.pod.String(), "error", err)
	e.Book.Spare(refused.Pod)
}

// planOn chooses victims for the cards, CPU and memory. For all else it takes kube-scheduler's word.
func (e *Extender) planOn(w *waiter, name string, forRoom planner) (preempt.Plan, error) {
	node := e.Book.Node(name)
	if node == nil {
		return preempt.Plan{}, book.ErrUnknownNode
	}
	if len(w.contested[name]) > 0 && needsMoreThanRoom(w.pod) {
		return preempt.On(e.Book, node, w.pod, w.contested[name])
	}
	plan, err := forRoom(node)
	if err != nil || len(plan.Victims) > 0 || !e.hasRoom(w.pod, node) || !refusedDespiteRoom(w, node) {
		return plan, err
	}
	if len(w.contested[name]) == 0 {
		return preempt.Plan{}, preempt.ErrNoRoom
	}
	return preempt.On(e.Book, node, w.pod, w.contested[name])
}

// needsMoreThanRoom reports whether other pods can stand in this one's way by something that a plan does not count.
func needsMoreThanRoom(pod *book.Pod) bool {
	rules := pod.Rules()
	return len(pod.Extended) > 0 || len(pod.Exclusive) > 0 || len(rules.AntiAffinity) > 0 || len(rules.Spread) > 0
}
