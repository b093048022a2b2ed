package gang

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

var errNoAttempt = errors.New("the pod's gang has no places")

// Verdict says on which cards to bind a pod, whose place is then [book.Binding], or why it must not be bound.
type Verdict struct {
	Pod   *book.Pod
	Cards api.Placement
	Err   error
}

// Commit is [book.Book.Commit] for any pod. The verdict on a member comes when all of its gang have asked, or the attempt is given up.
func (q *Queue) Commit(uid types.UID, node string, confirmWithin time.Duration) <-chan Verdict {
	verdict := make(chan Verdict, 1)
	pod, hold := q.book.Pending(uid), q.book.Booking(uid)
	if pod == nil && hold != nil {
		pod = hold.Pod
	}
	if pod == nil || !q.Governs(pod) {
		pod, cards, err := q.book.Commit(uid, node, confirmWithin)
		verdict <- Verdict{pod, cards, err}
		return verdict
	}
	g := q.gangs[pod.Needs.Gang]
	if g == nil || g.attempt == nil || g.attempt.seats[uid] == nil || hold == nil || hold.State != book.Reserved || hold.Node.Name() != node {
		verdict <- Verdict{Err: errNoAttempt}
		return verdict
	}
	a := g.attempt
	if !a.seats[uid].answer(Verdict{Err: errors.New("a later bind took its place")}) {
		a.arrived++
	}
	if a.seats[uid].verdict = verdict; a.arrived == len(a.seats) {
		q.commitAll(g, confirmWithin)
	}
	return verdict
}

// commitAll is the one moment at which a gang starts: every place is checked once more, and then all become binding.
func (q *Queue) commitAll(g *gang, confirmWithin time.Duration) {
	if q.count(g); g.marker == nil || len(g.attempt.seats) < g.missing() {
		q.abandon(g, errMembersChanged)
		return
	}
	for uid := range g.attempt.seats {
		hold := q.book.Booking(uid)
		if hold == nil || hold.State != book.Reserved || !usable(hold, nobody) {
			q.abandon(g, errPlaceLost)
			return
		}
	}
	for uid, s := range g.attempt.seats {
		hold := q.book.Booking(uid)
		s.answer(Verdict{hold.Pod, hold.Cards, q.book.Hold(hold.Pod, book.Binding, hold.Node, hold.Cards, confirmWithin)})
	}
	g.attempt, g.claim = nil, claim{}
	q.touch(g.key)
}

// answer ends the member's held bind, and reports whether it had one.
func (s *seat) answer(verdict Verdict) bool {
	if s.verdict == nil {
		return false
	}
	s.verdict <- verdict
	s.verdict = nil
	return true
}
