package gang

import (
	"cmp"
	"slices"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// tryStart plans a waiting gang if anything has changed in its favour, and reports whether it now has places.
func (r *round) tryStart(g *gang) bool {
	due := g.reviewAt.IsZero() || (!r.now.Before(g.reviewAt) && r.hasTime())
	if due {
		if g.reviewAt = r.now.Add(reviewPeriod); r.mayPreempt(g) {
			g.reviewAt = r.now.Add(preemptPeriod)
		}
	} else if len(r.readSupply().freed) == 0 || !r.mayFit(g, g.smallest()) || !r.relieved(g) {
		return false
	}
	for _, members := range g.lineups() {
		if !r.mayFit(g, members) {
			continue
		}
		if places := r.planAll(g, members, r.present(g), nil); places != nil {
			r.begin(g, places, nil)
			return true
		}
	}
	if due {
		if places, victims := r.makeRoom(g); places != nil {
			r.begin(g, places, victims)
			return true
		}
	}
	return false
}

// lineups returns the sets of members with which the gang could start, the best first: all, the oldest that suffice, the smallest.
func (g *gang) lineups() [][]*book.Pod {
	all := g.pending[:min(len(g.pending), api.MaxGangSize)]
	return slices.CompactFunc([][]*book.Pod{all, g.pending[:g.missing()], g.smallest()}, slices.Equal)
}

func (g *gang) smallest() []*book.Pod {
	if len(g.pending) == g.missing() {
		return g.pending
	}
	return slices.SortedStableFunc(slices.Values(g.pending), func(a, b *book.Pod) int { return cmp.Compare(a.Needs.Share(), b.Needs.Share()) })[:g.missing()]
}

// present is the outlook of a gang that starts now: it has only what is free, and what is kept for it or for a lesser gang.
func (q *Queue) present(g *gang) outlook {
	passes := q.passesClaim(g)
	return func(b *book.Booking) (bool, float64) {
		return b.State == book.Promised && (slices.Contains(g.vacancies, b.Pod.UID) || (passes && b.Pod.Needs.Gang == q.claimant.key)), 0
	}
}

// rooms copies the nodes that could take a member, in a fixed order, so that the same cluster gives the same plan.
func (q *Queue) rooms(g *gang, members []*book.Pod, view outlook) []*room {
	var rooms []*room
	kinds := kindsOf(members, bounds{})
	for node := range q.book.Nodes() {
		full := isFull(node, view)
		if slices.ContainsFunc(kinds, func(k *kind) bool { return (!full || !k.pods[0].UsesGPU()) && k.suits(node) }) {
			rooms = append(rooms, newRoom(node, g.key, view))
		}
	}
	slices.SortFunc(rooms, func(a, b *room) int { return book.ByName(a.node, b.node) })
	return rooms
}

// isFull spares most nodes of a busy cluster the copying.
func isFull(node *book.Node, view outlook) bool {
	if node.FreeShare() > 0 {
		return false
	}
	for booking := range node.Bookings() {
		if available, _ := view(booking); available {
			return false
		}
	}
	return true
}

// planAll returns a place for every member, or nil. It avoids the nodes that kube-scheduler refused, if it can.
func (r *round) planAll(g *gang, members []*book.Pod, view outlook, only nodesByMember) []place {
	rooms := func() []*room {
		return slices.DeleteFunc(r.rooms(g, members, view), func(room *room) bool { return r.contested(g, room.node) })
	}
	if places := plan(rooms(), members, bounds{g.avoid, only}); len(places) == len(members) {
		return places
	}
	if g.avoid != nil {
		if places := plan(rooms(), members, bounds{only: only}); len(places) == len(members) {
			g.avoid = nil
			return places
		}
	}
	return nil
}
