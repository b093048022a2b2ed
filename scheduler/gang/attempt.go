package gang

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"gpushare.io/gpushare/scheduler/book"
)

const (
	// confirmTime is how long the members have from being called to asking for their binds. It is below the chart's httpTimeout.
	confirmTime = 25 * time.Second
	// holdLifetime is only a safety net: the queue releases its holds itself.
	holdLifetime = 24 * time.Hour

	firstPause = time.Second
	lastPause  = 5 * time.Minute
)

var (
	errMembersChanged = errors.New("a member of the gang was deleted or changed")
	errPlaceLost      = errors.New("a place that was held for the gang can no longer be had")
)

// attempt is a gang's way from its plan to its binds. Each member has a hold in the book.
type attempt struct {
	seats map[types.UID]*seat
	// deadline is zero while the gang waits for pods to leave its places, which are checked at checkAt.
	deadline, checkAt time.Time
	arrived           int
	evicted           bool
}

type seat struct {
	// verdict is set while the member's bind is held.
	verdict chan Verdict
	// refusedAt is when kube-scheduler first offered the member no node that would do.
	refusedAt time.Time
}

func (r *round) begin(g *gang, places []place, victims []*book.Pod) {
	if r.passesClaim(g) {
		r.dropClaim()
	}
	r.keepVacancies(g, 0)
	g.attempt = &attempt{seats: make(map[types.UID]*seat, len(places)), evicted: len(victims) > 0}
	for _, p := range places {
		g.attempt.seats[p.pod.UID] = &seat{}
		r.promise(p)
	}
	if len(victims) > 0 {
		// Other tenants may read this event, so it does not name the gang.
		r.evict(Eviction{victims, ReasonPreempted, fmt.Sprintf("Preempted by the gang of pod %s, of priority %d", places[0].pod.UID, g.priority)})
	}
	r.supply, g.report = nil, report{}
	r.follow(g)
}

// promise holds a place for a pod that is known to have no bind in flight.
func (q *Queue) promise(p place) {
	if err := q.book.Hold(p.pod, book.Promised, p.room.node, p.cards(), holdLifetime); err != nil {
		q.touch(p.pod.Needs.Gang)
	}
}

// follow calls the members once their places are free, and gives up an attempt that cannot end well.
func (r *round) follow(g *gang) {
	a := g.attempt
	members := slices.DeleteFunc(slices.Clone(g.pending), func(pod *book.Pod) bool {
		return a.seats[pod.UID] == nil || r.book.Booking(pod.UID) == nil
	})
	switch {
	case len(members) < len(a.seats) || len(members) < g.missing():
		r.abandon(g, errMembersChanged)
	case a.deadline.IsZero():
		r.awaitRoom(g, members)
	case r.now.After(a.deadline):
		r.timeOut(g, members)
	default:
		for _, pod := range members {
			// One that kube-scheduler refused is tried again, as it may not have known yet that the place is free.
			if s := a.seats[pod.UID]; !s.refusedAt.IsZero() && r.now.Sub(s.refusedAt) >= book.SchedulerLag && g.calledAt[pod.UID].IsZero() {
				r.call(g, pod)
			}
		}
		r.ungate(g, members)
	}
}

func (r *round) awaitRoom(g *gang, members []*book.Pod) {
	if r.now.Before(g.attempt.checkAt) && len(r.readSupply().freed) == 0 {
		return
	}
	g.attempt.checkAt = r.now.Add(time.Second)
	free := true
	for _, pod := range members {
		hold := r.book.Booking(pod.UID)
		if usable(hold, nobody) {
			continue
		}
		if free = false; !usable(hold, func(other *book.Booking) bool { return other.Leaving(r.now) }) {
			r.abandon(g, errPlaceLost)
			return
		}
	}
	if free {
		g.attempt.deadline = r.now.Add(confirmTime)
		for _, pod := range members {
			r.call(g, pod)
		}
	}
}

// timeOut blames the members that kube-scheduler never asked us about: its own filters left them no node.
func (r *round) timeOut(g *gang, members []*book.Pod) {
	var absent *book.Pod
	g.absent = sets.Set[types.UID]{}
	for _, pod := range members {
		if g.attempt.seats[pod.UID].verdict == nil {
			absent = cmp.Or(absent, pod)
			g.absent.Insert(pod.UID)
			g.shun(pod.UID, r.book.Booking(pod.UID).Node.Name())
		}
	}
	r.fail(g, fmt.Errorf("kube-scheduler did not place member %s within %s: see that pod's events", cmp.Or(absent, members[0]).Name, confirmTime))
}

func (g *gang) shun(member types.UID, nodes ...string) {
	if g.avoid == nil {
		g.avoid = nodesByMember{}
	}
	g.avoid[member] = sets.New(nodes...).Union(g.avoid[member])
}

// fail abandons an attempt that may well fail again, and so leaves the places to others for a while.
func (q *Queue) fail(g *gang, cause error) {
	if g.attempt.evicted {
		q.pause(g, lastPause)
		g.allowed = nil
	} else {
		q.pause(g, 4*g.pause)
	}
	g.failure = cause
	q.abandon(g, cause)
}

func (q *Queue) pause(g *gang, length time.Duration) {
	g.pause = min(max(length, firstPause), lastPause)
	g.retryAt = q.book.Now().Add(g.pause)
}

// abandon gives up the gang's attempt, if it has one: its places are released, and its held binds refused.
func (q *Queue) abandon(g *gang, cause error) {
	a := g.attempt
	if a == nil {
		return
	}
	g.attempt, g.reviewAt, g.report = nil, time.Time{}, report{}
	for uid, s := range a.seats {
		q.book.Release(uid)
		s.answer(Verdict{Err: cause})
	}
	q.touch(g.key)
}
