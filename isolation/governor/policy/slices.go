package policy

import "time"

const (
	// firstSlice lets a latency-critical request run to its end.
	firstSlice = 50 * time.Millisecond
	// shortSlice is the least that two running processes can both hold and still do 84% of the work.
	shortSlice = time.Millisecond
	// crowdSlice halves the time that a holder's own processes lose in switching among themselves.
	crowdSlice = 4 * time.Millisecond
	// tinyHandover is how long a new holder waits for the last one to give up its tiny slice.
	tinyHandover = 3 * time.Millisecond
)

// slicePlan is the time slices on a card. Slices never carry a share, because a job that
// synchronises gives up the rest of its own and then sits out its neighbour's. They only bound how
// long a latency-critical request waits.
type slicePlan struct {
	card *card
	// urgent means that some job is served first.
	urgent bool
	// waiting is a holder that stays paused until it can have the tiny slice.
	waiting *seat
}

// planSlices moves the tiny slice in two steps: it takes it from one job, and gives it to the next
// only at a later step, and when no report claims it. A shim makes its claim before it reads its
// order for the last time, so two can never both go ahead.
func (c *card) planSlices() slicePlan {
	plan := slicePlan{card: c}
	claimed := false
	for _, s := range c.seats {
		plan.urgent = plan.urgent || s.watched && s.first()
		claimed = claimed || s.tiny && s != c.holder
	}
	fits := func(s *seat) bool { return plan.urgent && s != nil && s.watched && !s.first() && s.contexts == 1 }
	revoked := c.tiny != nil && (!fits(c.tiny) || c.holder != nil && c.holder != c.tiny)
	if revoked {
		c.tiny = nil
	}
	if c.tiny != nil || !fits(c.holder) {
		return plan
	}
	if !revoked && !claimed {
		c.tiny = c.holder
	} else if wait := c.heldSince + tinyHandover - c.now; wait > 0 && c.holder.order.Paused {
		plan.waiting = c.holder
		c.stepWithin(wait)
	}
	return plan
}

func (p slicePlan) delays(s *seat) bool { return s == p.waiting }

func (p slicePlan) of(s *seat) (slice time.Duration, tinyProcess int) {
	c := p.card
	switch {
	case s.first():
		return firstSlice, 0
	case s == c.tiny:
		return shortSlice, s.process
	case p.urgent:
		return shortSlice, 0
	// The turn must be long enough to reach every process, and nobody may be running unseen.
	case s == c.holder && s.busy > 1 && !c.anyJustStopped() && time.Duration(s.busy)*crowdSlice <= scale(c.cycle, s.rate):
		return crowdSlice, 0
	default:
		return 0, 0
	}
}
