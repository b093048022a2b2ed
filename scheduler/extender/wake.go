package extender

import (
	"context"
	"log/slog"
	"slices"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
)

// wake has kube-scheduler try again the pods that now fit. It would otherwise wait up to five minutes
// for those that it tried before we knew of the room, or whose room we had only held.
func (e *Extender) wake(ctx context.Context) {
	var (
		freed   []*book.Node
		eased   bool
		waiters []*waiter
	)
	e.Book.Locked(func() {
		freed, eased = e.Book.TakeRelief()
		waiters = e.waitersWhere(func(w *waiter) bool { return w.due || len(freed) > 0 || eased })
	})
	for _, w := range waiters {
		var due bool
		e.Book.Locked(func() {
			if eased && w.overBudget {
				w.reconsider(e.Book.Now())
			}
			// If the waiter was replaced, kube-scheduler has tried the pod since.
			due = e.waiters[w.pod.UID] == w && w.filtered && (w.due || e.fitsOn(w.pod, freed))
			w.due, w.woken = false, w.woken || due
		})
		if !due {
			continue
		}
		if err := e.Pods.Wake(ctx, w.pod); err != nil {
			slog.Warn("Could not wake a pod", "pod", w.pod.String(), "error", err)
			e.Book.Locked(func() { w.due = true })
			return
		}
		e.Metrics.wakes.Inc()
	}
}

func (e *Extender) fitsOn(pod *book.Pod, nodes []*book.Node) bool {
	if hold := e.Book.Booking(pod.UID); hold != nil {
		if hold.State != book.Promised {
			return false
		}
		if slices.Contains(nodes, hold.Node) && hold.Check() == nil {
			return true
		}
	}
	var open []*placement.Node
	for _, node := range nodes {
		if node.Refuses(pod) == nil && node.HostFits(&pod.Needs) {
			open = append(open, node.Node)
		}
	}
	return slices.ContainsFunc(e.Book.Cluster.Fitting(&pod.Needs, open), func(node *placement.Node) bool {
		return e.Book.Node(node.Name()).Admits(pod)
	})
}
