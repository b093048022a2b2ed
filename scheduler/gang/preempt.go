package gang

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/preempt"
)

// sunkCost is far below the harm of evicting any pod.
const sunkCost = 1e-3

// makeRoom plans the gang on the places of pods that are leaving, and then of those that it may evict.
// It returns nothing unless the whole gang will fit.
func (r *round) makeRoom(g *gang) (places []place, victims []*book.Pod) {
	members := g.pending[:g.missing()]
	preempts := r.mayPreempt(g)
	if !preempts && g.lastDeadline.IsZero() {
		return nil, nil
	}
	if places = r.planAll(g, members, r.without(g, nil, 0), nil); places != nil || !preempts {
		return places, nil
	}
	if places, victims = r.preempt(g, members, nil); places == nil {
		return nil, nil
	}
	// Asking costs kube-scheduler an attempt for each member, so it is left until there is a plan.
	if only := r.askForNodes(g, members); len(only) > 0 {
		return r.preempt(g, members, only)
	}
	return places, victims
}

// preempt plans on the places of ever more important pods.
func (r *round) preempt(g *gang, members []*book.Pod, only nodesByMember) ([]place, []*book.Pod) {
	harm, ceilings := r.evictable(g), sets.Set[int32]{}
	for booking := range harm {
		ceilings.Insert(booking.Pod.Priority)
	}
	for levels := sets.List(ceilings); len(levels) > 0; {
		places, victims := r.planEvictions(harm, func(harm harms) []place {
			return r.planAll(g, members, r.without(g, harm, levels[0]), only)
		})
		if places == nil {
			levels = levels[1:]
			continue
		}
		budget := preempt.Overdrawn(r.book, victims)
		if budget == nil {
			return places, victims
		}
		r.spare(budget, victims, harm)
	}
	return nil, nil
}

// without is the outlook once the pods that are leaving have left, and at a cost those with a harm and at most that priority.
func (r *round) without(g *gang, harm harms, ceiling int32) outlook {
	present := r.present(g)
	return func(b *book.Booking) (bool, float64) {
		if free, _ := present(b); free || b.Leaving(r.now) {
			return true, 0
		}
		return harm[b] > 0 && b.Pod.Priority <= ceiling, harm[b]
	}
}

// planEvictions plans twice. A victim frees all its cards, and a gang all its members', so once the first plan
// has chosen some, the second uses up their room before anyone else's, the most harmful victim's first.
func (r *round) planEvictions(harm harms, plan func(harms) []place) ([]place, []*book.Pod) {
	places := plan(harm)
	victims := r.victimsOf(places, harm)
	if len(victims) < 2 {
		return places, victims
	}
	sunk := maps.Clone(harm)
	for _, victim := range victims {
		booking := r.book.Booking(victim.UID)
		sunk[booking] = sunkCost / harm[booking]
	}
	if again := plan(sunk); again != nil {
		if fewer := r.victimsOf(again, harm); len(fewer) < len(victims) {
			return again, fewer
		}
	}
	return places, victims
}

func (q *Queue) mayPreempt(g *gang) bool {
	return q.options.Preempt && q.book.HasBelow(g.priority) &&
		!slices.ContainsFunc(g.pending, func(pod *book.Pod) bool { return !pod.MayPreempt() || g.absent.Has(pod.UID) })
}
