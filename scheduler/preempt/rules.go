package preempt

import (
	"slices"

	"gpushare.io/gpushare/scheduler/book"
)

// Evictable reports whether a pod of that priority may have the booking evicted, and with it the rest of its gang.
func Evictable(b *book.Book, booking *book.Booking, priority int32) bool {
	now := b.Now()
	stays := func(booking *book.Booking) bool {
		pod := booking.Pod
		return pod.Priority >= priority || booking.State != book.Bound || pod.Protected || !pod.Deadline.IsZero() || booking.Spared(now)
	}
	return !stays(booking) && !slices.ContainsFunc(b.Fellows(booking), stays)
}

// Overdrawn returns a disruption budget that does not allow all of the victims to go, or nil.
func Overdrawn(b *book.Book, victims []*book.Pod) *book.Budget {
	drawn := map[*book.Budget]int{}
	for _, victim := range victims {
		for _, budget := range b.Budgets(victim) {
			if drawn[budget]++; drawn[budget] > budget.Allowed {
				return budget
			}
		}
	}
	return nil
}
