package policy

import (
	"time"

	"gpushare.io/gpushare/isolation"
)

// A probe asks the driver whether a kernel was preempted. Where no neighbour will preempt it, the job
// must blink: it is paused until it has answered. That takes about blinkTime for each context.
const (
	blinkTime  = 2 * time.Millisecond
	answerTime = 10 * time.Millisecond
)

// probePlan is how a quiet job is probed. After lead comes one probe to compare with, and then more at
// gaps that grow tenfold from first to last. A probe costs a process 0.4 ms, so each series earns a rest.
type probePlan struct {
	lead, first, last, rest time.Duration
	blinks                  bool
}

func (c *card) probePlan(s *seat) probePlan {
	const ms = time.Millisecond
	switch {
	case s.first() || s.trustsTail() && c.awake == 1:
		lead := s.tail.worthFinding(s.share)
		if s.probes.began < s.probes.restUntil { // The start of the next spell is likelier to have a kernel.
			lead = maxPatience
		}
		return probePlan{lead: lead, first: ms, last: ms, rest: 2000 * ms, blinks: true}
	case c.holder == nil && c.capped:
		return probePlan{first: 2 * ms, last: 200 * ms, rest: 100 * ms, blinks: true}
	default: // The first gap covers the time slices of the holder's processes, and the job's own.
		first := 5 * ms
		if c.holder != nil {
			first += time.Duration(max(c.holder.busy-1, 0)) * (5 * ms / 2)
		}
		return probePlan{first: first, last: 500 * ms, rest: 100 * ms}
	}
}

// series is the probes of one quiet spell.
type series struct {
	open             bool
	began, next, gap time.Duration
	restUntil        time.Duration
}

func (s *series) start(now time.Duration) {
	s.open, s.began, s.next, s.gap = true, now, max(now, s.restUntil), 0
}

// probe tells whether a probe is due, and whether it has an earlier one to be compared with.
func (s *series) probe(now time.Duration, plan probePlan) (due, telling bool) {
	s.next = max(s.next, s.began+plan.lead)
	if now < s.next {
		return false, false
	}
	telling = s.gap > 0
	if s.gap == plan.first {
		s.restUntil = now + plan.rest
	}
	s.gap = max(10*s.gap, plan.first)
	s.next, s.open = now+s.gap, s.gap <= plan.last
	return true, telling
}

// probe adds a probe to the order if one is due, and tells whether the job is in a blink.
func (c *card) probe(s *seat, order *isolation.Order) (blinking bool) {
	if !s.blinking() {
		due, blink := c.probeDue(s)
		if due {
			order.Probe++
		}
		if !blink {
			s.blinkUntil = 0
			return false
		}
		s.blinkUntil = c.now + s.longestBlink()
		c.chargeBlink(s)
	}
	c.stepWithin(blinkTime) // In case its ring is lost.
	return true
}

func (s *seat) blinking() bool {
	return s.card.now < s.blinkUntil && !s.heard.hasAnswered(s.order.Probe)
}

func (s *seat) longestBlink() time.Duration {
	if !s.answering() {
		return blinkTime
	}
	return answerTime + blinkTime*time.Duration(min(s.contexts, 16))
}

func (c *card) probeDue(s *seat) (due, blink bool) {
	switch {
	case s.tail.stopwatch.needsSight():
		return s.tail.stopwatch.probe(s)
	case !s.probes.open || c.awake == 0 || s.awake && !c.contended:
		return false, false
	case s.capped.spent: // Nothing shows while it is paused.
		s.probes.start(c.now)
		return false, false
	}
	plan := c.probePlan(s)
	due, telling := s.probes.probe(c.now, plan)
	if s.probes.open {
		c.stepWithin(s.probes.next - c.now)
	}
	return due, telling && plan.blinks
}
