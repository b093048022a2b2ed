package policy

import (
	"time"

	"gpushare.io/gpushare/isolation"
)

const (
	// A job is looked at closely while it may be about to start or stop. One that has been busy
	// for steadyAfter is looked at less, and a paused one only for signs of life.
	closeLook   = time.Millisecond
	steadyLook  = 2 * time.Millisecond
	pausedLook  = 10 * time.Millisecond
	steadyAfter = 250 * time.Millisecond

	// pauseLag is how much longer a pause takes than a resume. With no neighbour to hand
	// over to, the job runs on for that time.
	pauseLag = 400 * time.Microsecond
	// headStart is how long before the last holder is paused the next is told to resume. The driver
	// takes one call at a time, so a pause that came first would leave the card idle during the resume.
	headStart = 200 * time.Microsecond
)

func (c *card) writeOrders() {
	slices := c.planSlices()
	// Two jobs must not both run while one has a tiny slice.
	overlap := !slices.urgent && c.holder != nil && c.now < c.heldSince+headStart
	if overlap {
		c.stepWithin(c.heldSince + headStart - c.now)
	}
	for _, s := range c.seats {
		if overlap && c.mustWait(s) && !s.capped.spent && !s.order.Paused {
			continue
		}
		order := isolation.Order{Probe: s.order.Probe}
		blink := c.probe(s, &order)
		if s.watched {
			order.Paused = blink || c.mustWait(s) || slices.delays(s)
			order.Patience = s.patience()
			order.Look = c.look(s, order.Paused)
			order.Slice, order.TinyProcess = slices.of(s)
		}
		if order.Paused && !s.order.Paused {
			s.pausedAt = c.now
			if s.hasCap() && s.busy > 0 && c.holder == nil {
				s.capped.level -= pauseLag
			}
		}
		s.order = order
		if wait, ok := s.untilCapTurns(); ok && s.watched {
			c.stepWithin(wait)
		}
	}
	if h := c.holder; h != nil && !c.lent && h.rate < 1 && h.turnLeft() > 0 {
		c.stepWithin(scale(h.turnLeft(), 1/(1-h.rate)))
	}
}

// mustWait leaves idle jobs unpaused, so that their next work starts at once.
func (c *card) mustWait(s *seat) bool {
	return s.capped.spent || s.competes() && !s.arriving && c.holder != nil && c.holder != s
}

func (c *card) look(s *seat, paused bool) time.Duration {
	switch {
	case s.busy > 0 && paused:
		return pausedLook
	case s.busy > 0 && c.now-s.since > steadyAfter:
		return steadyLook
	default:
		return closeLook
	}
}
