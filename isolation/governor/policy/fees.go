package policy

import "time"

// The card does no work while it switches, which the clock would charge to the holder. So the job
// that causes a switch pays for it.
const (
	// switchFee is for a request that is served first: one switch there, and one back.
	switchFee = 300 * time.Microsecond
	// breakInFee is for a burst beside the holder, which gets a whole slice however briefly it shows.
	breakInFee = time.Millisecond
	// slicingLoss takes the place of breakInFee in a free run that is long enough to lose more.
	slicingLoss = 0.125
	// handBackFee is for a holder that runs out of work, since the next has yet to be resumed.
	handBackFee = 800 * time.Microsecond
)

func (c *card) chargeBurstStart(s *seat) {
	switch {
	case c.holder == nil || c.holder == s:
	case s.first():
		c.chargeFee(s, switchFee)
	case s.isBrief():
		c.chargeFee(s, breakInFee)
	}
}

// chargeBurstEnd spares a long burst, whose handovers are those of any turn.
func (c *card) chargeBurstEnd(s *seat) {
	switch {
	case c.holder == s && c.hasRival(s) && s.lastBurst < minCycle:
		c.chargeFee(s, handBackFee)
	case c.holder != s && c.holder != nil && !s.first() && s.isBrief():
		c.chargeFee(s, max(scale(s.lastBurst, slicingLoss)-breakInFee, 0))
	}
}

// chargeBlink is for a holder, whose blink idles the card.
func (c *card) chargeBlink(s *seat) {
	if c.holder == s && c.hasRival(s) {
		c.chargeFee(s, blinkTime-pauseLag)
	}
}

func (c *card) chargeFee(s *seat, fee time.Duration) {
	s.allowance.level -= fee
	if !s.first() {
		s.credit -= fee
		c.settle(-fee)
	}
}
