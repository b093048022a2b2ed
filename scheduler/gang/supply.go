package gang

import (
	"slices"

	"gpushare.io/gpushare/scheduler/book"
)

// supply sums up the cluster, so that most waiting gangs can be passed over without a plan.
type supply struct {
	// freed has the nodes that gained room since the last round, and fresh those whose room kube-scheduler may not have seen yet.
	freed, fresh []*book.Node
	// free counts the shares that nobody has, and promised those, at most, that are only promised.
	free, promised int
}

func (r *round) readSupply() *supply {
	if r.supply != nil {
		return r.supply
	}
	r.supply = &supply{}
	promising := map[*book.Node]bool{}
	for hold := range r.book.Holds() {
		promising[hold.Node] = promising[hold.Node] || hold.State == book.Promised
	}
	for node := range r.book.Nodes() {
		free := node.FreeShare()
		r.supply.free += free
		if promising[node] {
			r.supply.promised += sharesFreed(node, func(b *book.Booking) bool { return b.State == book.Promised })
		}
		if free > 0 && r.now.Sub(node.FreedAt()) < book.SchedulerLag {
			r.supply.fresh = append(r.supply.fresh, node)
		}
		if !node.FreedAt().Before(r.lastSync) || r.carried[node] {
			r.supply.freed = append(r.supply.freed, node)
		}
	}
	return r.supply
}

// mayFit is false if the free shares of the whole cluster would not do for the members.
func (r *round) mayFit(g *gang, members []*book.Pod) bool {
	shares := r.readSupply().free
	if len(g.vacancies) > 0 || r.passesClaim(g) {
		shares += r.supply.promised
	}
	for _, pod := range members {
		if shares -= pod.Needs.Share(); shares < 0 {
			return false
		}
	}
	for _, node := range r.supply.fresh {
		if r.contested(g, node) {
			shares -= node.FreeShare()
		}
	}
	return shares >= 0
}

// relieved reports whether a node that gained room has a slot for a member.
func (r *round) relieved(g *gang) bool {
	return slices.ContainsFunc(r.readSupply().freed, func(node *book.Node) bool {
		if r.contested(g, node) {
			return false
		}
		room := newRoom(node, g.key, r.present(g))
		return slices.ContainsFunc(g.pending, func(pod *book.Pod) bool { return len(room.slots(pod, 1)) > 0 && node.Admits(pod) })
	})
}
