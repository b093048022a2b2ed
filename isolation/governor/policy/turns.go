package policy

import "time"

const (
	// A handover wastes about 0.4 ms, so the cycle grows with the number of jobs.
	cyclePerJob = 30 * time.Millisecond
	minCycle    = 100 * time.Millisecond
	maxCycle    = time.Second
	minTurn     = 3 * time.Millisecond
	// Turns of one length would always end at the same point of a time slice, which favours one job.
	cycleJitter = 8 * time.Millisecond
	// freeRun is how long a job that has just got work runs beside the holder, so that a short
	// request pauses nobody.
	freeRun = 10 * time.Millisecond
	// A job has free runs until it owes its share of overdraft, so that a few close requests do not cost it a turn.
	// A latency-critical one has none: its debts lapse when it is served first again.
	overdraft = 400 * time.Millisecond
	// maxCappedPause is when a capped job gets the card out of turn.
	maxCappedPause = 88 * time.Millisecond
)

// halfTurn is how far credit swings each way for a job at this rate that gets one turn a cycle.
func (c *card) halfTurn(rate float64) time.Duration {
	return max(scale(c.cycle, rate*(1-rate)), minTurn) / 2
}

// lag is its credit beside the jobs that it now competes with.
func (s *seat) lag() time.Duration { return s.credit - scale(s.card.drift, s.rate) }

// turnLeft is the credit that it can use before its turn is over.
func (s *seat) turnLeft() time.Duration { return s.lag() + s.card.halfTurn(s.rate) }

// dueIn is how long it can wait before it is owed a whole turn.
func (s *seat) dueIn() time.Duration { return scale(s.card.halfTurn(s.rate)-s.lag(), 1/s.rate) }

func (c *card) chooseHolder() {
	c.lent = false
	c.measureCycle()
	if c.holder != nil && !c.holder.canHold() {
		c.holder = nil
	}
	if c.holder == nil || c.holder.turnLeft() <= 0 {
		if next := c.mostDue(); next != nil {
			c.handTo(next)
		}
	}
	for _, s := range c.seats {
		if c.cutsIn(s) {
			c.handTo(s)
		}
	}
}

func (c *card) measureCycle() {
	var cycle, credit time.Duration
	rates := 0.0
	for _, s := range c.seats {
		if s.competes() {
			cycle += cyclePerJob
			credit += s.credit
			rates += s.rate
		}
	}
	c.cycle, c.drift = clamp(cycle, minCycle, maxCycle)+scale(cycleJitter, scatter(c.heldSince)), 0
	if rates > 0 {
		c.drift = scale(credit, 1/rates)
	}
}

func (c *card) mostDue() (next *seat) {
	for _, s := range c.seats {
		if s != c.holder && s.canHold() && (next == nil || s.dueIn() < next.dueIn()) {
			next = s
		}
	}
	return next
}

// cutsIn tells whether a job that is not in debt gets the card before the holder's turn is over.
// It also ends the free run of one that is.
func (c *card) cutsIn(s *seat) bool {
	if s == c.holder || !s.canHold() {
		s.arriving = false
		return false
	}
	var wait time.Duration
	switch {
	case s.arriving:
		wait = s.since + c.freeRunOf(s) - c.now
	case s.hasCap() && s.order.Paused && s.turnLeft() > 0:
		wait = max(s.pausedAt+maxCappedPause, c.heldSince+minTurn) - c.now
	default:
		return false
	}
	if wait > 0 {
		c.stepWithin(wait)
		return false
	}
	s.arriving = false
	return s.turnLeft() > 0
}

// freeRunOf is zero for a job that is likely to outlast it, for one that free runs have left short
// of its rate or deep in debt, and beside a tiny slice, which would lose to it.
func (c *card) freeRunOf(s *seat) time.Duration {
	overdrawn := s.turnLeft() <= -min(scale(overdraft, s.share), maxCredit/2) || s.job.critical && s.turnLeft() <= 0
	if !s.isBrief() || s.lag() > 2*c.halfTurn(s.rate) || overdrawn || c.tiny != nil {
		return 0
	}
	return freeRun + min(s.tail.length, shortTail)
}

// isBrief tells whether its last burst would about fit in a free run.
func (s *seat) isBrief() bool { return s.lastBurst <= 3*freeRun/2+min(s.tail.length, shortTail) }

func (c *card) handTo(s *seat) {
	if s != c.holder {
		c.holder, c.heldSince = s, c.now
	}
	s.arriving = false
}

// lend gives a job the card out of turn, unless it is a whole cycle in debt here.
func (c *card) lend(s *seat) {
	if !c.lent && s.canHold() && s.lag() > -scale(c.cycle, s.rate) {
		c.handTo(s)
		c.lent = true
	}
}
