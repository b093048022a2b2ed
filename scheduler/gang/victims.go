package gang

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/preempt"
)

// harms has the cost of evicting each booking: the pods that would end, and a little more for an older one.
type harms map[*book.Booking]float64

// evictable returns the pods that the gang may evict.
func (r *round) evictable(g *gang) harms {
	harm, seen := harms{}, sets.New(g.key)
	for node := range r.book.Nodes() {
		for booking := range node.Bookings() {
			if key := booking.Pod.Needs.Gang; booking.Ending() || seen.Has(key) {
				continue
			} else if key != "" {
				seen.Insert(key)
			}
			if !preempt.Evictable(r.book, booking, g.priority) {
				continue
			}
			fellows := r.book.Fellows(booking)
			if pods := book.PodsOf(fellows); preempt.Overdrawn(r.book, pods) == nil {
				cost := float64(len(fellows)) + r.seniority(slices.MinFunc(pods, book.OldestFirst))
				for _, fellow := range fellows {
					harm[fellow] = cost
				}
			}
		}
	}
	return harm
}

// seniority rises with a pod's age, and stays far below the cost of one more pod.
func (r *round) seniority(pod *book.Pod) float64 {
	hours := max(0, r.now.Sub(pod.Created).Hours())
	return hours / (hours + 1) / 100
}

// spare takes the pods that draw on the budget out of harm's way, but for as many of the victims as it allows.
// Sparing only the other victims would have each new plan pick their siblings, until a whole Deployment had been tried.
func (r *round) spare(budget *book.Budget, victims []*book.Pod, harm harms) {
	draws := func(pod *book.Pod) bool { return slices.Contains(r.book.Budgets(pod), budget) }
	drawing := slices.DeleteFunc(victims, func(pod *book.Pod) bool { return !draws(pod) })
	allowed := sets.New(drawing[:max(budget.Allowed, 0)]...)
	for booking := range harm {
		if pod := booking.Pod; pod.Namespace == budget.Namespace && !allowed.Has(pod) && draws(pod) {
			for _, fellow := range r.book.Fellows(booking) {
				delete(harm, fellow)
			}
		}
	}
}

// victimsOf puts back, most important first, every pod or whole gang that the places leave room for, and returns the rest.
func (r *round) victimsOf(places []place, harm harms) []*book.Pod {
	roomOf := map[*book.Booking]*room{}
	var tenants []*book.Booking
	for _, p := range places {
		for _, tenant := range p.room.tenants {
			if roomOf[tenant] == nil {
				roomOf[tenant], tenants = p.room, append(tenants, tenant)
			}
		}
	}
	slices.SortFunc(tenants, func(a, b *book.Booking) int {
		return cmp.Or(cmp.Compare(b.Pod.Priority, a.Pod.Priority), cmp.Compare(harm[b], harm[a]), book.OldestFirst(a.Pod, b.Pod))
	})
	var victims []*book.Pod
	for _, tenant := range tenants {
		if roomOf[tenant] == nil {
			continue
		}
		fellows := r.book.Fellows(tenant)
		if !putBack(slices.DeleteFunc(slices.Clone(fellows), func(b *book.Booking) bool { return roomOf[b] == nil }), roomOf) {
			victims = append(victims, slices.SortedFunc(slices.Values(book.PodsOf(fellows)), book.OldestFirst)...)
		}
		for _, fellow := range fellows {
			delete(roomOf, fellow)
		}
	}
	return victims
}

// putBack books the tenants in their rooms again, unless that takes something from the plan.
func putBack(tenants []*book.Booking, roomOf map[*book.Booking]*room) bool {
	for _, tenant := range tenants {
		roomOf[tenant].book(tenant.Pod, tenant.Choice())
	}
	if !slices.ContainsFunc(tenants, func(tenant *book.Booking) bool { return roomOf[tenant].overbooked() }) {
		return true
	}
	for _, tenant := range tenants {
		roomOf[tenant].release(tenant.Pod, tenant.Choice())
	}
	return false
}
