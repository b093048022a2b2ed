package gang

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/scheduler/book"
)

// shortestTurn is how many times its patience a gang's first claim lasts.
const shortestTurn = 10

// claim is a waiting gang's promise of places that other pods still have. As they end, no later pod gets their cards,
// so a stream of small pods cannot starve the gang. It starts as soon as it fits, there or anywhere else.
//
// Nothing says when a pod will end, and some never do. So a claim lapses after as long as the gang had waited for it,
// and the gang then holds nothing for half of that time. Each turn is longer than the last, until one outlasts the pods in the way.
type claim struct {
	members []types.UID
	// since and until bound the present turn. notBefore is the earliest time for the next.
	since, until, notBefore time.Time
	// moveAt is the earliest time at which it moves to cards that have come free elsewhere.
	moveAt time.Time
}

// passesClaim reports whether the gang may have the cards that are claimed.
func (q *Queue) passesClaim(g *gang) bool {
	c := q.claimant
	return c != nil && (g == c || g.priority > c.priority || (g.priority == c.priority && len(g.holders) > 0 && len(c.holders) == 0))
}

func (r *round) claim(g *gang) {
	c := &g.claim
	if r.claimant == g {
		switch {
		case !r.now.Before(c.until):
			c.notBefore = r.now.Add(r.now.Sub(c.since) / 2)
			r.dropClaim()
		case r.claimBroken() || (!r.now.Before(c.moveAt) && r.readSupply().free > 0):
			r.stake(g)
		}
		return
	}
	if r.now.Before(c.notBefore) || (r.claimant != nil && !r.passesClaim(g)) {
		return
	}
	// A gang that holds GPUs already has no time to be patient.
	waited := r.now.Sub(g.pending[g.missing()-1].Created)
	if len(g.holders) > 0 || (waited >= r.options.Patience && r.hasTime()) {
		c.since, c.until = r.now, r.now.Add(max(waited, shortestTurn*r.options.Patience))
		if r.stake(g); r.claimant == g {
			g.report = report{}
		}
	}
}

// stake makes the gang the claimant, on the places with the fewest pods in the way. It keeps those that it has over others as good,
// since a claim that always moved to the youngest pods would never see one end.
func (r *round) stake(g *gang) {
	const inTheWay, unclaimed = 1, 0.1
	present := r.present(g)
	places := r.planAll(g, g.pending[:g.missing()], func(b *book.Booking) (bool, float64) {
		if free, _ := present(b); free || b.Leaving(r.now) {
			return true, 0
		}
		cost := inTheWay + r.seniority(b.Pod)
		if b.State == book.Bound && (r.claimant != g || !overlapsClaim(b, g.key)) {
			cost += unclaimed
		}
		return b.State == book.Bound && !b.Pod.Service && b.Pod.Needs.Gang != g.key, cost
	}, nil)
	if places != nil || r.claimant == g {
		r.dropClaim()
	}
	r.supply = nil
	if places == nil {
		g.claim.notBefore = r.now.Add(min(max(r.now.Sub(g.created)/4, time.Second), reviewPeriod))
		return
	}
	r.claimant, g.claim.moveAt = g, r.now.Add(max(r.options.Patience, time.Second))
	for _, p := range places {
		g.claim.members = append(g.claim.members, p.pod.UID)
		r.promise(p)
	}
}

func overlapsClaim(booking *book.Booking, gang string) bool {
	for hold := range booking.Node.Bookings() {
		if hold.State == book.Promised && hold.Pod.Needs.Gang == gang && shareCard(hold, booking) {
			return true
		}
	}
	return false
}

// shareCard is for bookings on one node.
func shareCard(a, b *book.Booking) bool {
	return slices.ContainsFunc(slices.Concat(a.Choice()...), b.Choice().Has)
}

// claimBroken reports whether the claim has lost a member or a node, or is in the way of a more important pod.
func (q *Queue) claimBroken() bool {
	g := q.claimant
	return len(g.claim.members) != g.missing() || slices.ContainsFunc(g.claim.members, func(uid types.UID) bool {
		hold := q.book.Booking(uid)
		return hold == nil || hold.Node.Closed(hold.Pod) != nil || outranked(hold)
	})
}

// outranked reports whether a more important pod has been promised the hold's room.
func outranked(hold *book.Booking) bool {
	for other := range hold.Node.Bookings() {
		if other.State == book.Promised && other.Pod.Priority > hold.Pod.Priority &&
			(shareCard(hold, other) || hold.Node.Free().CPU < 0 || hold.Node.Free().Memory < 0) {
			return true
		}
	}
	return false
}

func (q *Queue) dropClaim() {
	if g := q.claimant; g != nil {
		for _, uid := range g.claim.members {
			// If the gang has just ceased to need the member, kube-scheduler may be binding it as a spare.
			q.book.ReleasePromise(uid)
		}
		q.claimant, g.claim.members = nil, nil
	}
}

// Yield lets a pod that is more important than the claimant have claimed cards. It asks fits as if nothing were claimed,
// and if the answer is yes, gives up the claim until the next round.
func (q *Queue) Yield(pod *book.Pod, fits func() bool) {
	if q.claimant == nil || pod.Priority <= q.claimant.priority {
		return
	}
	var needed bool
	try := func() { needed = fits() }
	for _, uid := range q.claimant.claim.members {
		inner := try
		try = func() { q.book.Booking(uid).Without(inner) }
	}
	if try(); needed {
		q.dropClaim()
	}
}
