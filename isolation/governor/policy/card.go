package policy

import (
	"slices"
	"time"
)

const (
	// A contended card is stepped at least once in tick, which renews the orders' lease and notices
	// silent processes. One that is only in use is stepped once in slowTick.
	tick     = 10 * time.Millisecond
	slowTick = time.Second
	// soonest keeps a deadline that is all but met from making the governor spin.
	soonest = 200 * time.Microsecond
)

type card struct {
	uuid  string
	seats []*seat

	now, next time.Duration
	// awake counts the jobs that are.
	awake     int
	contended bool
	// capped means that a job with a cap is awake.
	capped bool

	holder    *seat
	heldSince time.Duration
	// lent means that the holder has the card because it holds another.
	lent bool
	// cycle is the time in which each competing job gets one turn.
	cycle time.Duration
	// drift is the competing jobs' credit for each unit of their rates.
	drift time.Duration
	// tiny is the one seat whose order may give a tiny slice.
	tiny *seat
}

func (c *card) remove(s *seat) {
	c.seats = slices.DeleteFunc(c.seats, func(other *seat) bool { return other == s })
	if c.holder == s {
		c.holder = nil
	}
	if c.tiny == s {
		c.tiny = nil
	}
}

func (c *card) hasCritical() bool {
	return slices.ContainsFunc(c.seats, func(s *seat) bool { return s.job.critical })
}

func (c *card) anyJustStopped() bool { return slices.ContainsFunc(c.seats, (*seat).justStopped) }

// hasRival tells whether another job takes turns, or did until a moment ago.
func (c *card) hasRival(s *seat) bool {
	return slices.ContainsFunc(c.seats, func(other *seat) bool {
		return other != s && !other.first() && (other.busy > 0 || other.justStopped())
	})
}

// observe puts the latest reports in force, and finds whether anything needs governing.
func (c *card) observe() {
	awake, contenders := 0, 0
	c.capped = false
	for _, s := range c.seats {
		s.observe(c.now)
		if s.awake {
			awake++
			c.capped = c.capped || s.hasCap()
		}
		// The slices must be in place before a request arrives.
		if s.awake || s.first() {
			contenders++
		}
	}
	woke := awake > 0 && c.awake == 0
	c.awake = awake
	c.contended = c.capped || awake > 0 && contenders > 1
	for _, s := range c.seats {
		s.watched = c.contended && (s.awake || s.first())
		if !s.watched {
			s.credit = 0
		}
		// A kernel that began while the card was its own may still be running.
		if woke && !s.awake && s.contexts > 0 {
			s.probes.start(c.now)
		}
	}

	c.next = Never
	if c.contended {
		c.stepWithin(tick)
	} else if awake > 0 {
		c.stepWithin(slowTick)
	}
}

func (c *card) stepWithin(d time.Duration) {
	c.next = min(c.next, c.now+max(d, soonest))
}
