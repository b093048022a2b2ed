package gpumodel

import (
	"time"

	"gpushare.io/gpushare/isolation"
)

const (
	minPauseTime = 700 * time.Microsecond
	maxPauseTime = time.Millisecond
	// callTime is a resume, a probe or a change of slice.
	callTime = 400 * time.Microsecond
	// A sleeping thread starts to run this long after it is woken.
	minWakeTime = 30 * time.Microsecond
	maxWakeTime = 130 * time.Microsecond
)

// shim follows isolation/shim/turns.c step for step.
type shim struct {
	*process
	card   int // An index into the grant.
	report isolation.Report
	// published is the report as the controller would read it.
	published isolation.Report
	delivery  time.Duration
	reminded  time.Duration

	timer    timer
	sleeping bool
	looked   time.Duration
	quiet    time.Duration
	lastWork time.Duration
	put, get uint32
	// still means that the pointers have not moved since the last probe.
	still       bool
	probe       uint32
	preemptions uint32
	pausedAt    time.Duration
}

func (s *shim) state() *isolation.CardReport { return &s.report.Cards[s.card] }

func (s *shim) wake() {
	if s.sleeping {
		s.sleep(0)
	}
}

func (s *shim) sleep(d time.Duration) {
	m := s.job.model
	s.sleeping = true
	s.timer.set(m, d+m.between(minWakeTime, maxWakeTime), s.serve)
}

func (s *shim) serve() {
	s.sleeping = false
	if stopped := s.job.stoppedUntil - s.job.model.now; stopped > 0 {
		s.timer.set(s.job.model, stopped, s.serve)
		return
	}
	order := s.order()
	s.look(order.Patience)
	if !s.obey(order) {
		s.publish()
		s.sleep(order.Look)
	}
}

func (s *shim) hasOrders() bool {
	return s.job.orders[s.card].Look > 0 && s.job.model.now-s.job.ordered < isolation.Lease
}

// order is the governor's while its lease lasts, and otherwise the cap by the clock.
func (s *shim) order() isolation.Order {
	now, given := s.job.model.now, s.job.orders[s.card]
	if s.hasOrders() {
		return given
	}
	order := isolation.Order{Look: isolation.SlowLook, Patience: isolation.SlowPatience, Probe: given.Probe}
	if limit := s.job.Limit; limit > 0 && limit < 100 && now-s.lastWork < isolation.CapLinger {
		phase, open := now%isolation.CapPeriod, isolation.CapPeriod*time.Duration(limit)/100
		if order.Paused = phase >= open; order.Paused {
			order.Look = min(order.Look, isolation.CapPeriod-phase)
			order.Probe += uint32(now/isolation.CapPeriod) + 1
		} else {
			order.Look, order.Probe = min(order.Look, open-phase), s.probe
		}
	}
	return order
}

func (s *shim) look(patience time.Duration) {
	now, c, state := s.job.model.now, s.context, s.state()
	put, get := c.put, c.get
	if s.job.model.options.NoReadPointer {
		get = 0
	}
	if !state.Paused {
		s.quiet += now - s.looked
	}
	if put != s.put && s.still && state.Busy && !s.job.model.options.FirstRelease {
		state.Bursts++
	}
	if put != s.put || get != s.get {
		s.quiet, s.still = 0, false
	}
	hasWork := put != s.put || get != 0 && get != put
	if hasWork {
		s.foundWork()
	} else if !state.Paused && s.quiet >= patience {
		state.Busy = false
	}
	s.put, s.get, s.looked = put, get, now
	s.report.Looks++
}

func (s *shim) foundWork() {
	if state := s.state(); !state.Busy {
		state.Busy = true
		state.Bursts++
	}
	s.lastWork = s.job.model.now
}

// obey makes one driver call towards the order, if any is needed, and serves again after it.
func (s *shim) obey(order isolation.Order) bool {
	m, c, state := s.job.model, s.context, s.state()
	slice := order.Slice
	if order.TinyProcess == s.report.Process {
		slice = isolation.TinySlice
	} else if slice == 0 {
		slice = defaultSlice
	}
	state.Paused = c.paused
	state.Tiny = slice == isolation.TinySlice && !order.Paused || c.slice == isolation.TinySlice && !c.paused
	switch {
	case order.Paused && !c.paused:
		s.call(m.between(minPauseTime, maxPauseTime)+m.options.SlowPauses, func() { c.paused, state.Paused, s.pausedAt = true, true, m.now })
	case !order.Paused && slice != c.slice:
		s.call(callTime, func() { c.slice = slice })
	case !order.Paused && c.paused:
		s.call(callTime, func() {
			c.paused = false
			s.job.longestPause = max(s.job.longestPause, m.now-s.pausedAt)
		})
	case order.Probe != s.probe:
		s.probe = order.Probe
		s.call(callTime, s.readPreemptions)
	default:
		return false
	}
	return true
}

func (s *shim) readPreemptions() {
	if state := s.state(); s.still && s.context.preemptions != s.preemptions {
		if !state.Busy {
			state.Revealed++
		}
		s.foundWork()
		if s.quiet = 0; !s.context.paused || s.job.model.options.FirstRelease {
			s.quiet = -isolation.RevealedPatience
		}
	}
	s.still, s.preemptions = true, s.context.preemptions
	s.answer()
}

func (s *shim) answer() {
	if !s.job.model.options.FirstRelease {
		s.state().Answer = isolation.AnswerTo(s.probe)
	}
}

func (s *shim) call(takes time.Duration, effect func()) {
	s.publish()
	s.job.inDriver += takes
	s.context.card.call(takes, func() {
		effect()
		s.job.model.checkTinySlices(s.context.card)
	}, s.serve)
}

func (s *shim) publish() {
	m, report := s.job.model, s.report
	if s.job.Lie != nil {
		s.job.Lie(&report.Cards[s.card])
	}
	remind := s.state().Busy && !s.hasOrders() && m.now-s.reminded >= isolation.Reminder
	if remind {
		s.reminded = m.now
	}
	deliver := func() {
		changed := remind || report.Cards != s.published.Cards
		if s.published = report; changed && m.random.Float64() >= m.options.LostRings {
			m.agent.ring(s.job)
		}
	}
	if m.options.ReportDelay == 0 {
		deliver()
		return
	}
	s.delivery = max(s.delivery+1, m.now+m.between(0, m.options.ReportDelay))
	m.after(s.delivery-m.now, deliver)
}
