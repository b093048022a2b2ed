package book

import (
	"iter"
	"maps"

	"k8s.io/apimachinery/pkg/types"
)

// GangKey names a gang in the whole cluster, as its members' Needs.Gang do.
func GangKey(namespace, name string) string { return namespace + "/" + name }

// Gangs yields the key of every gang that has a member.
func (b *Book) Gangs() iter.Seq[string] { return maps.Keys(b.gangs) }

// Members yields a gang's pods, bound or not, in no fixed order.
func (b *Book) Members(gang string) iter.Seq[*Pod] { return maps.Values(b.gangs[gang]) }

// Fellows returns the bookings that are preempted together or not at all: this one, and those of its gang that are not ending.
func (b *Book) Fellows(booking *Booking) []*Booking {
	fellows := []*Booking{booking}
	for uid := range b.gangs[booking.Pod.Needs.Gang] {
		if other := b.bookings[uid]; other != nil && other != booking && other.State >= Binding && !other.Ending() {
			fellows = append(fellows, other)
		}
	}
	return fellows
}

func (b *Book) enlist(pod *Pod) {
	if gang := pod.Needs.Gang; gang != "" {
		if b.gangs[gang] == nil {
			b.gangs[gang] = map[types.UID]*Pod{}
		}
		b.gangs[gang][pod.UID] = pod
	}
	b.tellPod(pod)
}

// delist undoes enlist for the pod as it was last reported.
func (b *Book) delist(uid types.UID) {
	pod := b.pending[uid]
	if booking := b.bookings[uid]; pod == nil && booking != nil {
		pod = booking.Pod
	}
	if pod == nil {
		return
	}
	if delete(b.gangs[pod.Needs.Gang], uid); len(b.gangs[pod.Needs.Gang]) == 0 {
		delete(b.gangs, pod.Needs.Gang)
	}
	b.tellPod(pod)
}
