package gang

import "gpushare.io/gpushare/scheduler/book"

func (r *round) sortNoticed() {
	for _, uid := range r.noticed {
		r.rivals.Delete(uid)
		switch pod := r.book.Pending(uid); {
		case pod == nil || pod.Needs.Gang != "":
		case isGated(pod):
			// Its marker was removed, or it is a copy of a member.
			r.actions.Calls = append(r.actions.Calls, pod)
		case pod.UsesGPU() && !isBarred(pod):
			r.rivals.Insert(uid)
		}
	}
	r.noticed = nil
}

// contest is a node, as a gang of some priority sees it.
type contest struct {
	node     *book.Node
	priority int32
}

// contested reports whether room that has just come free on the node is left, for a moment, to a waiting pod that is in no gang.
// The queue hears of room before kube-scheduler can act on it, and would otherwise hand it from gang to gang while such pods starve.
// A gang gets ahead of them by priority, by its claim, or to replace a member.
func (r *round) contested(g *gang, node *book.Node) bool {
	if len(r.rivals) == 0 || len(g.holders) > 0 || r.now.Sub(node.FreedAt()) >= book.SchedulerLag || (r.claimant == g && r.claims(node)) {
		return false
	}
	key := contest{node, g.priority}
	if _, known := r.contests[key]; !known {
		r.contests[key] = r.hasRival(node, g.priority)
	}
	return r.contests[key]
}

func (r *round) hasRival(node *book.Node, priority int32) bool {
	if node.FreeShare() == 0 {
		return false
	}
	room := newRoom(node, "", freeing(nobody))
	for uid := range r.rivals {
		if pod := r.book.Pending(uid); pod != nil && pod.Priority >= priority && r.book.Booking(uid) == nil && len(room.slots(pod, 1)) > 0 && node.Admits(pod) {
			r.deferred[node] = true
			return true
		}
	}
	return false
}

func (q *Queue) claims(node *book.Node) bool {
	for hold := range node.Bookings() {
		if hold.State == book.Promised && hold.Pod.Needs.Gang == q.claimant.key {
			return true
		}
	}
	return false
}
