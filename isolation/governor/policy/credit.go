package policy

import "time"

// maxCredit bounds credit and debt, so that no past can shut a job out for long.
const maxCredit = 200 * time.Millisecond

// charge books the time since the last call, under the reports and orders that were in force.
func (c *card) charge(now time.Duration) {
	elapsed := now - c.now
	if elapsed <= 0 {
		return
	}
	c.now = now
	load, firstLoad := c.loads()
	var surplus time.Duration
	for _, s := range c.seats {
		used := scale(elapsed, s.part(s.load(), load, firstLoad))
		s.spend(elapsed, used)
		s.spendCap(elapsed, used)
		s.sight.fade(elapsed)
		s.tail.advance(elapsed, used)
		if !s.watched {
			continue
		}
		if s.busy > 0 && s.order.Paused {
			s.usage.Throttled += elapsed - used
		}
		earned := s.earn(elapsed, used)
		surplus += earned
		if d := &s.sight.doubt; s.busy == 0 && !s.order.Paused && d.used < maxCredit {
			unseen := scale(elapsed, s.partIfBusy(load, firstLoad))
			d.used += unseen
			d.unearned += scale(elapsed, s.share) - earned
			if load > 0 {
				d.misplaced += unseen
			}
		}
	}
	c.settle(surplus)
}

// chargeLate corrects the books for a job that turns out to have run unseen.
func (c *card) chargeLate(s *seat, d doubt) {
	s.spend(0, d.used)
	s.arrears = min(s.arrears+d.used, maxArrears)
	if h := c.holder; h != nil {
		h.capped.level += d.misplaced
		h.overcounted += d.misplaced
	}
	if !s.first() {
		s.credit += d.unearned - d.used
		c.settle(d.unearned - d.used)
	}
}

// loads counts the processes on the GPU, and those of them that are served first.
func (c *card) loads() (all, first int) {
	for _, s := range c.seats {
		all += s.load()
		if s.first() {
			first += s.load()
		}
	}
	return all, first
}

// part is how much of the GPU's time its processes get. Time slices split it evenly by process,
// except that those served first leave the others next to nothing.
func (s *seat) part(own, all, first int) float64 {
	switch {
	case own == 0:
		return 0
	case s.first():
		return float64(own) / float64(first)
	case first > 0:
		return 0
	default:
		return float64(own) / float64(all)
	}
}

func (s *seat) partIfBusy(all, first int) float64 {
	if s.first() {
		first++
	}
	return s.part(1, all+1, first)
}

// earn adds what it was due, less what it used, to its credit. While idle it earns its share, up to
// half a turn, so a job that keeps within its share never starts in debt.
func (s *seat) earn(elapsed, used time.Duration) (earned time.Duration) {
	switch {
	case s.first():
		earned = -s.credit
	case s.busy > 0:
		earned = scale(elapsed, s.rate) - used
	default:
		earned = clamp(s.card.halfTurn(s.share)-s.credit, 0, scale(elapsed, s.share))
	}
	s.credit += earned
	return earned
}

// settle keeps the credits' sum level. It takes the surplus out of spare time, if anyone has any,
// so that what others are served first or earn while idle never comes out of a share.
func (c *card) settle(surplus time.Duration) {
	stake := func(s *seat) float64 {
		if !s.competes() {
			return 0
		}
		return s.spare + s.rate*1e-3
	}
	stakes := 0.0
	for _, s := range c.seats {
		stakes += stake(s)
	}
	for _, s := range c.seats {
		if own := stake(s); own > 0 {
			s.credit -= scale(surplus, own/stakes)
		}
		s.credit = clamp(s.credit, -maxCredit, maxCredit)
	}
}
