package gang

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/scheduler/book"
)

// oldEnough is how many times the repair time an inherited gang must have run for its missing members to be taken as finished.
// An earlier leader would have rolled it back had they been lost.
const oldEnough = 5

// vacated keeps the place of a member that is gone, or whose bind failed, for whichever pod takes over from it.
// It must act at once, as kube-scheduler may be asking for that room already. The next round lets go of what is not needed.
func (q *Queue) vacated(booking *book.Booking) {
	pod := booking.Pod
	g := q.gangs[pod.Needs.Gang]
	if g == nil || booking.State < book.Binding {
		return
	}
	q.touch(g.key)
	if booking.State == book.Binding {
		// The pause keeps a bind that is always refused from being tried without end.
		q.pause(g, 2*g.pause)
	} else if !g.partialSince.IsZero() {
		g.partialSince = q.book.Now()
	}
	if !pod.UsesGPU() || pod.Scheduler != q.options.Scheduler || booking.Evicted {
		return
	}
	vacancy := &book.Pod{
		UID: "vacancy-of-" + pod.UID, Namespace: pod.Namespace, Name: pod.Name, Priority: pod.Priority, Needs: pod.Needs, Extended: pod.Extended, Exclusive: pod.Exclusive,
	}
	vacancy.Needs.Gang = ""
	if q.book.Hold(vacancy, book.Promised, booking.Node, booking.Cards, holdLifetime) == nil && !slices.Contains(g.vacancies, vacancy.UID) {
		g.vacancies = append(g.vacancies, vacancy.UID)
	}
}

// keepVacancies releases all but n, and any that a more important pod needs.
func (q *Queue) keepVacancies(g *gang, n int) {
	g.vacancies = slices.DeleteFunc(g.vacancies, func(uid types.UID) bool {
		if hold := q.book.Booking(uid); n > 0 && hold != nil && !outranked(hold) {
			n--
			return false
		}
		q.book.Release(uid)
		return true
	})
}

// repair watches a gang that holds GPUs while short of members, and evicts the rest if it does not become whole in time.
func (r *round) repair(g *gang) {
	if g.inherited && g.size() > 0 {
		g.inherited = false
		if r.now.Sub(g.lastBind) > oldEnough*r.options.RepairTime {
			g.presumed = max(0, g.missing()-len(g.pending)-g.barred)
		}
	}
	inFlight := g.placed - g.bound
	if g.size() <= g.bound+g.done+g.presumed || (len(g.holders) == 0 && inFlight == 0) {
		g.partialSince = time.Time{}
		r.keepVacancies(g, 0)
		return
	}
	if g.partialSince.IsZero() {
		g.partialSince = r.now
	}
	// A controller may make no replacement until the lost member has ended.
	overdue := r.now.Sub(later(g.partialSince, g.lastDeadline)) > r.options.RepairTime
	if !overdue {
		r.keepVacancies(g, g.missing())
		return
	}
	r.keepVacancies(g, 0)
	if g.attempt == nil && inFlight == 0 {
		r.rollBack(g)
	}
}

func (r *round) rollBack(g *gang) {
	if slices.ContainsFunc(g.holders, func(pod *book.Pod) bool {
		return pod.Protected || r.book.Booking(pod.UID).Spared(r.now)
	}) {
		return
	}
	r.evict(Eviction{g.holders, ReasonRolledBack, fmt.Sprintf("Gang %q has had only %d of %d members for %s, so its GPUs are given back",
		g.marker.Gang.Name, g.bound+g.done+g.presumed, g.size(), r.options.RepairTime)})
	r.count(g)
}
