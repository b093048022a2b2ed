package policy

import (
	"time"

	"gpushare.io/gpushare/isolation"
)

const (
	// linger is how long a job counts as a contender after its last work. It outlasts the time for
	// which a shim with no orders goes on pausing a capped job by the clock.
	linger = isolation.CapLinger + time.Second
	// A capped job can save up its cap for capSavings, and a latency-critical one its share for
	// allowanceSavings.
	capSavings       = 120 * time.Millisecond
	allowanceSavings = 500 * time.Millisecond
	// maxArrears bounds what a capped job owes for work that was found late.
	maxArrears = time.Second
)

// seat is a job's place on one card.
type seat struct {
	job  *Job
	card *card
	// share and limit are parts of the card's time. A limit of 1 is no cap.
	share, limit float64

	// activity is in force since the last step; heard takes its place at the next.
	activity
	heard activity
	// since is when it last got or ran out of work.
	since time.Duration
	// lastBurst is how long it had work the time before.
	lastBurst time.Duration
	awake     bool // It has had work within linger.
	watched   bool // It is awake or latency-critical, on a contended card.
	arriving  bool // It has just got work, and runs beside the holder.

	// rate is the part of the card's time that it is due, of which spare is beyond its share.
	rate, spare float64
	claim       float64 // On spare time.
	credit      time.Duration
	// capped is the time that its cap leaves it, and allowance the time for which it is served first.
	capped, allowance bucket
	// arrears is time still to be taken from its cap, a little at once so that no pause grows long.
	arrears time.Duration
	sight   sight
	probes  series
	tail    tail

	order                isolation.Order
	pausedAt, blinkUntil time.Duration
	usage                Usage
	// overcounted is still to be taken off usage, which must never go down.
	overcounted time.Duration
}

func newSeat(job *Job, c *card, share int) *seat {
	s := &seat{job: job, card: c, share: float64(share) / 100, limit: job.limit()}
	s.allowance.level = scale(allowanceSavings, s.share)
	s.capped.level = scale(capSavings, s.limit)
	return s
}

func (s *seat) hasCap() bool { return s.limit < 1 }

// first tells whether it is served first: it is then never paused for a neighbour.
func (s *seat) first() bool { return s.job.critical && s.contexts > 0 && !s.allowance.spent }

// runsFree tells whether it is charged for its work, and not for holding a turn.
func (s *seat) runsFree() bool { return s.first() || s.hasCap() && !s.card.hasRival(s) }

// metered tells whether it runs free, or is latency-critical and so may again.
func (s *seat) metered() bool { return s.runsFree() || s.job.critical }

// trustsTail tells whether its timed tail is all the patience that it needs. Timings cannot keep
// several processes apart.
func (s *seat) trustsTail() bool { return s.runsFree() && s.contexts == 1 && s.answering() }

// patience is how long it counts as busy after its queues stop.
func (s *seat) patience() time.Duration {
	measured := s.tail.patience(s.card.now)
	switch {
	case s.tail.stopwatch.needsSight():
		return 0
	case s.trustsTail():
		return measured
	case s.card.holder == s: // Too much costs only its own turn, and too little its neighbours'.
		measured += measured / 4
	case !s.runsFree(): // Beside the holder, its work takes twice as long.
		measured *= 2
	}
	return clamp(measured, s.sight.patience, maxPatience)
}

// justStopped tells whether it seems idle, but for so short a time that it may well have work.
func (s *seat) justStopped() bool {
	return s.awake && s.busy == 0 && s.card.now-s.since < min(s.lastBurst, maxPatience)
}

// competes tells whether it has work and takes turns.
func (s *seat) competes() bool { return s.busy > 0 && !s.first() }

func (s *seat) canHold() bool { return s.competes() && s.prompt && !s.capped.spent }

// load is the number of its processes that are on the GPU. One that is ordered to pause counts for
// as long as its reports go on saying that it has not.
func (s *seat) load() int {
	if s.order.Paused {
		return min(s.unpaused, s.heard.unpaused)
	}
	return s.busy
}

// observe puts the latest reports in force.
func (s *seat) observe(now time.Duration) {
	before := s.activity
	s.limit = s.job.limit()
	s.activity = s.tail.observe(s, now)
	began := before.busy == 0 && (s.busy > 0 || s.bursts != before.bursts && s.contexts > 0)
	if began {
		s.beginBurst(now, s.revealed != before.revealed)
	}
	if s.busy == 0 && (began || before.busy > 0) {
		s.probes.start(now)
		s.since, s.lastBurst, s.arriving = now, now-s.since, false
		s.card.chargeBurstEnd(s)
	}
	s.awake = began || s.busy > 0 || s.awake && s.contexts > 0 && now-s.since < linger
}

func (s *seat) beginBurst(now time.Duration, revealed bool) {
	if revealed {
		s.sight.reveal(now - s.since)
		s.probes.restUntil = 0
		s.tail.schedule.hurried = s.trustsTail() && s.tail.length < maxPatience
		s.card.chargeLate(s, s.sight.doubt)
	} else if s.watched {
		if s.tail.schedule.since < s.since { // A timing makes its gap seem shorter.
			s.sight.learnGap(now - s.since)
		}
		s.tail.learnGap(now - s.since)
		s.card.chargeBurstStart(s)
	}
	s.probes.open, s.sight.doubt = false, doubt{}
	s.since, s.arriving = now, true
}

// spend counts the time that it used, and draws it from its allowance, which refills.
func (s *seat) spend(elapsed, used time.Duration) {
	corrected := min(s.overcounted, used)
	s.overcounted -= corrected
	s.usage.Compute += used - corrected
	// On a card of its own, it takes nothing that anyone is owed.
	if !s.card.contended {
		used = 0
	}
	savings := scale(allowanceSavings, s.share)
	s.allowance.update(scale(elapsed, s.share)-used, savings/2, savings)
	s.allowance.level = max(s.allowance.level, 0)
}

// spendCap draws the time that it used from its cap, which refills.
func (s *seat) spendCap(elapsed, used time.Duration) {
	if !s.hasCap() {
		s.capped, s.arrears = bucket{}, 0
		return
	}
	refill := scale(elapsed, s.limit)
	repaid := min(s.arrears, refill/4)
	s.arrears -= repaid
	s.capped.update(refill-repaid-used, s.capResume(), scale(capSavings, s.limit))
}

// capResume is what a capped job must have saved before it runs again.
func (s *seat) capResume() time.Duration {
	if s.order.Paused && s.card.now-s.pausedAt >= maxCappedPause {
		return min(minTurn, scale(isolation.CapPeriod, s.limit)/2)
	}
	return scale(isolation.CapPeriod, s.limit*(1-s.limit))
}

// untilCapTurns is how long it is until its cap pauses or releases it.
func (s *seat) untilCapTurns() (time.Duration, bool) {
	if s.capped.spent {
		wait := scale(s.capResume()-s.capped.level, 1/s.limit)
		if overdue := s.pausedAt + maxCappedPause - s.card.now; overdue > 0 {
			wait = min(wait, overdue)
		}
		return wait, true
	}
	if !s.hasCap() || s.load() == 0 {
		return 0, false
	}
	return scale(s.capped.level, 1/(1-s.limit)), true
}

// bucket is saved time. Once empty it stays spent until it has partly refilled.
type bucket struct {
	level time.Duration
	spent bool
}

func (b *bucket) update(change, resume, full time.Duration) {
	b.level = clamp(b.level+change, -goneAfter, full)
	b.spent = b.level <= 0 && change < 0 || b.spent && b.level < resume
}
