package gang

import (
	"slices"
	"time"

	"gpushare.io/gpushare/scheduler/book"
)

// round is one call of [Queue.Sync].
type round struct {
	*Queue
	now     time.Time
	actions Actions
	chores  int
	// supply is read from the book when first needed, and again after each change to it.
	supply   *supply
	contests map[contest]bool
	// carried has the nodes that count as freed although they were so before the last round.
	carried map[*book.Node]bool
}

// Sync takes every gang one step further. Call it often: it costs little while nothing changes.
func (q *Queue) Sync() Actions {
	r := &round{Queue: q, now: q.book.Now(), contests: map[contest]bool{}, carried: q.deferred}
	q.deferred = map[*book.Node]bool{}
	q.recount()
	r.sortNoticed()
	for _, g := range q.unsettled {
		r.repair(g)
	}
	shown := 0
	for _, g := range q.unsettled {
		if r.advance(g); g.stage() == stageWaiting && shown < shownGangs {
			shown++
			r.ungate(g, g.pending)
		}
		r.announce(g)
	}
	q.unsettled = slices.DeleteFunc(q.unsettled, (*gang).settled)
	q.lastSync = r.now
	return r.actions
}

// hasTime reports whether the round may do one more piece of work that could wait.
func (r *round) hasTime() bool {
	r.chores++
	return r.chores <= maxChores
}

func (r *round) advance(g *gang) {
	r.lookUp(g)
	switch g.stage() {
	case stageStarting:
		r.follow(g)
	case stageWaiting:
		if !r.now.Before(g.retryAt) && !r.tryStart(g) {
			r.claim(g)
		}
		return
	case stageRunning:
		r.callSpares(g)
	}
	if r.claimant == g {
		r.dropClaim()
	}
}
