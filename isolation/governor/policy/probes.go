package policy

import (
	"time"

	"gpushare.io/gpushare/isolation"
)

// A probe asks the driver whether a kernel was preempted. Where no neighbour will preempt it, the job
// must blink: it is paused for blinkTime, which is long enough to pause and probe.
const blinkTime = 2 * time.Millisecond

// probePlan is how a quiet job is probed. After lead comes one probe to compare with, and then more at
// gaps that grow tenfold from first to last. A probe costs a process 0.4 ms, so each series earns a rest.
type probePlan struct {
	lead, first, last, rest time.Duration
	blinks                  bool
}

// probePlan starts late for a job that runs free, because its tail covers the usual kernel.
func (c *card) probePlan(s *seat) probePlan {
	const ms = time.Millisecond
	switch {
	case s.first() && c.holder != nil: // The first gap covers the end of its own time slice.
		return probePlan{lead: firstSlice - 5*ms, first: 10 * ms, last: 1000 * ms, rest: 500 * ms}
	case s.first() || s.hasCap() && c.awake == 1:
		return probePlan{lead: firstSlice, first: 2 * ms, last: 2 * ms, rest: 2000 * ms, blinks: true}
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
	if s.next = max(s.next, s.began+plan.lead); now < s.next {
		return false, false
	}
	if telling = s.gap > 0; s.gap == plan.first {
		s.restUntil = now + plan.rest
	}
	s.gap = max(10*s.gap, plan.first)
	s.next, s.open = now+s.gap, s.gap <= plan.last
	return true, telling
}

// probe adds a probe to the order if one is due, and tells whether the job is in a blink.
func (c *card) probe(s *seat, order *isolation.Order) (blinking bool) {
	due, blink := c.probeDue(s)
	if due {
		order.Probe++
	}
	if blink {
		s.blinkUntil = c.now + blinkTime
		c.chargeBlink(s)
	}
	if blinking = c.now < s.blinkUntil; blinking {
		c.stepWithin(s.blinkUntil - c.now)
	}
	return blinking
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
