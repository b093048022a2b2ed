package policy

import "time"

const (
	// A probe takes a process probeTime. It runs on for pauseTime after it is told to blink, and
	// even a late report of a find has come by verdictTime.
	probeTime   = 400 * time.Microsecond
	pauseTime   = time.Millisecond
	verdictTime = 5 * time.Millisecond
	// leastSpell is the shortest in which blinks can tell work from idleness well enough.
	leastSpell = 4 * time.Millisecond
)

type phase int

const (
	stopped   phase = iota
	armed           // The job has no patience, so that the start of its next quiet spell shows.
	blinking        // It counts as busy until a blink finds no kernel.
	finishing       // The kernels are over, but not the spell.
)

// stopwatch times one quiet spell of a job's queues. It pauses the job for a moment, again and again,
// until the driver has no kernel to preempt. Ages are in running time, from the start of the spell.
type stopwatch struct {
	phase phase
	// whole means that it has seen the launch before the spell.
	whole bool
	// It gives up on work that outlasts longest, and on a spell that outlasts its work and the work expected.
	longest, expected time.Duration

	age time.Duration
	// A kernel was running at the age found, and was last looked for at the age sought.
	found, sought time.Duration
	// primed means that the process has an earlier probe to compare with.
	primed    bool
	nextBlink time.Duration
	blinks    int
	// blinkedAt is the time of a blink that has found nothing so far, or zero.
	blinkedAt time.Duration
}

// spell is a stopwatch's result: the job had work for the first part of its length.
type spell struct {
	work, length time.Duration
	// unbroken means that no idleness showed before the next launch, and cutShort that the
	// stopwatch gave up first.
	unbroken, cutShort bool
}

// news is what a job's latest reports add to those before.
type news struct {
	busy, launched, revealed bool
}

func (w *stopwatch) needsSight() bool { return w.phase == armed || w.phase == blinking }

func (w *stopwatch) advance(elapsed, used time.Duration) {
	if w.phase == blinking {
		elapsed = used
	}
	w.age += elapsed
}

// observe follows the spell, and returns it once it is over.
func (w *stopwatch) observe(now time.Duration, heard news) (_ spell, done bool) {
	switch waited := now - w.blinkedAt; {
	case w.phase == armed:
		w.whole = w.whole || heard.launched
		if !heard.busy {
			w.start()
		}
		return spell{}, false
	case w.phase != blinking:
	case heard.revealed:
		w.found, w.blinkedAt = w.sought, 0
		w.nextBlink = w.found + scale(max(w.found, w.expected), 0.1+0.4*scatter(now))
	case w.blinkedAt > 0 && (waited >= verdictTime || heard.launched && waited >= blinkTime):
		w.phase = finishing
	}

	result := spell{length: w.age}
	switch {
	case w.phase == blinking && (heard.launched || w.found >= w.longest):
		result.work, result.unbroken, result.cutShort = w.age, heard.launched, !heard.launched
	case w.phase == finishing && (heard.launched || w.age >= w.expected):
		// The spell showed half a look after it began.
		result.work = (w.found + w.sought + closeLook) / 2
		result.unbroken = heard.launched && w.age < max(scale(w.sought, 1.1), leastSpell)
	default:
		return spell{}, false
	}
	if w.found == 0 {
		result.work = 0
	}
	w.phase = stopped
	return result, true
}

// start begins the spell. If the probe that came with arming is what showed it, then it showed a look
// early, and the first blink can follow at once: that is how kernels of 2 ms are found.
func (w *stopwatch) start() {
	w.phase = blinking
	if w.primed && w.age < probeTime {
		w.age -= closeLook
		w.nextBlink = w.age
	} else {
		w.age, w.primed = 0, false
	}
}

// probe tells whether a probe is due, and whether the job must blink for it. A pause that is
// coming anyway serves as a blink.
func (w *stopwatch) probe(s *seat) (due, blink bool) {
	c := s.card
	switch {
	case !w.primed:
		w.primed, w.nextBlink = true, probeTime
		c.stepWithin(probeTime)
		return true, false
	case w.blinkedAt > 0:
		c.stepWithin(w.blinkedAt + verdictTime - c.now)
		return false, false
	case s.order.Paused || s.heard.busy > 0: // A find shows only in a job that has gone quiet again.
		if !c.mustWait(s) && (w.phase == blinking || w.age < verdictTime) {
			c.stepWithin(closeLook) // In case its ring is lost.
		}
		return false, false
	case w.age < w.nextBlink && !c.mustWait(s):
		c.stepWithin(w.nextBlink - w.age)
		return false, false
	}
	w.blinks++
	w.sought, w.blinkedAt = w.age+pauseTime, c.now
	w.age += pauseLag
	return true, true
}
