package extender

import (
	"context"
	"log/slog"

	"gpushare.io/gpushare/scheduler/book"
)

// expire frees the places of pods that never came, and of binds that the watch has not confirmed and that did not land.
func (e *Extender) expire(ctx context.Context) {
	var unconfirmed []*book.Pod
	e.Book.Locked(func() {
		unconfirmed = e.Book.Expire()
		e.forgetWaiters()
	})
	for _, pod := range unconfirmed {
		bound, err := e.Pods.IsBound(ctx, pod)
		if err != nil {
			slog.Warn("Could not confirm a bind, so its place stays held", "pod", pod.String(), "error", err)
			continue
		}
		e.Book.Locked(func() {
			if !bound {
				e.Book.Release(pod.UID)
			} else if hold := e.Book.Booking(pod.UID); hold != nil {
				hold.Until = e.Book.Now().Add(confirmWithin)
			}
		})
	}
}
