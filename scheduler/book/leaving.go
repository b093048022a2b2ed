package book

import "time"

const (
	// stuckAfter is how long past its deadline a deleted pod is still expected to go.
	stuckAfter = 30 * time.Second
	// spareFor is how long a pod whose eviction was refused is left out of plans.
	spareFor = time.Minute
)

// Ending reports whether the pod has been deleted or evicted, however long it may take to go.
func (b *Booking) Ending() bool { return b.Evicted || !b.Pod.Deadline.IsZero() }

// Leaving reports whether the place is about to be free.
func (b *Booking) Leaving(now time.Time) bool {
	if b.Pod.Deadline.IsZero() {
		return b.Evicted
	}
	return now.Before(b.Pod.Deadline.Add(stuckAfter))
}

// Spared reports whether the pod's eviction was refused too lately to ask again.
func (b *Booking) Spared(now time.Time) bool { return now.Before(b.sparedUntil) }

// MarkEvicted counts the pods as leaving, which the watch reports only later.
func (b *Book) MarkEvicted(pods ...*Pod) {
	for _, pod := range pods {
		if booking := b.bookings[pod.UID]; booking != nil {
			booking.Evicted = true
			booking.Node.changes++
		}
	}
}

// Spare records that the pods could not be evicted after all.
func (b *Book) Spare(pods ...*Pod) {
	for _, pod := range pods {
		if booking := b.bookings[pod.UID]; booking != nil {
			booking.Evicted, booking.sparedUntil = false, b.Now().Add(spareFor)
			booking.Node.changes++
		}
	}
}
