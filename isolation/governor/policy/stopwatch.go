package policy

import "time"

const (
	// A probe takes a process probeTime, and it runs on for pauseTime after it is told to blink.
	probeTime = 400 * time.Microsecond
	pauseTime = time.Millisecond
	// leastSpell is the shortest in which blinks can tell work from idleness well enough.
	leastSpell = 4 * time.Millisecond
)

type phase int

const (
	stopped   phase = iota
	armed           // The job has no patience, so that the start of its next quiet spell shows.
	seeking         // It counts as busy until a blink finds no kernel.
	finishing       // The kernels are over, but not the spell.
)

// stopwatch times one quiet spell of a job's queues. It has the job blink again and again, until the
// driver has no kernel to preempt. Ages are in running time, from the start of the spell.
type stopwatch struct {
	phase phase
	// whole means that it has seen the launch before the spell.
	whole bool
	// It gives up on work that outlasts longest, and on a spell that outlasts its work and the work expected.
	longest, expected time.Duration

	age time.Duration
	// A kernel was running at the age found, and was last looked for at the age sought.
	found, sought time.Duration
	// sliced means that a neighbour preempts it too, so that a find may be of a kernel that has ended.
	sliced bool
	// primed means that the job has been sent a probe to compare with.
	primed               bool
	nextBlink, blinkedAt time.Duration
	blinks               int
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
	busy, launched, revealed, blinking bool
}

func (w *stopwatch) needsSight() bool { return w.phase == armed || w.phase == seeking }

func (w *stopwatch) advance(elapsed, used time.Duration) {
	if w.phase == seeking {
		elapsed = used
	}
	w.age += elapsed
}

// observe follows the spell, and returns it once it is over.
func (w *stopwatch) observe(now time.Duration, heard news) (_ spell, done bool) {
	if w.phase == armed {
		w.awaitQuiet(heard)
		return spell{}, false
	}
	if w.phase == seeking {
		w.seek(now, heard)
	}
	result := spell{length: w.age}
	switch {
	case w.phase == seeking && (heard.launched || w.found >= w.longest):
		result.work, result.unbroken, result.cutShort = w.age, heard.launched, !heard.launched
	case w.phase == finishing && (heard.launched || w.age >= w.expected):
		// The spell showed half a look after it began.
		result.work = (w.found + w.sought + closeLook) / 2
		if w.sliced {
			result.work = w.found + closeLook/2
		}
		result.unbroken = heard.launched && w.age < max(scale(w.sought, 1.1), leastSpell)
	default:
		return spell{}, false
	}
	if w.found <= 0 {
		result.work = 0
	}
	w.phase = stopped
	return result, true
}

// awaitQuiet begins the spell. If the probe that came with arming is what showed it, then it showed a
// look early, and the first blink can follow at once: that is how kernels of 2 ms are found.
func (w *stopwatch) awaitQuiet(heard news) {
	w.whole = w.whole || heard.launched
	switch {
	case heard.busy:
	case w.primed && w.age < probeTime:
		w.phase, w.age, w.nextBlink = seeking, w.age-closeLook, w.age-closeLook
	default:
		w.phase, w.age, w.primed = seeking, 0, false
	}
}

func (w *stopwatch) seek(now time.Duration, heard news) {
	// A pause that was slow to come let the kernel run on.
	if late := now - w.blinkedAt - pauseTime - 3*probeTime/2; w.found < w.sought && late > 0 && (heard.revealed || !heard.blinking) {
		late = min(late, blinkTime)
		w.age, w.sought = w.age+late, w.sought+late
	}
	switch {
	case heard.revealed:
		w.found = w.sought
		w.nextBlink = w.found + scale(max(w.found, w.expected), 0.1+0.4*scatter(now))
	case w.found < w.sought && !heard.blinking:
		w.phase = finishing
	}
}

// probe tells whether a probe is due, and whether the job must blink for it. A pause that is
// coming anyway serves as a blink.
func (w *stopwatch) probe(s *seat) (due, blink bool) {
	c := s.card
	if !w.primed {
		w.primed, w.nextBlink = true, answerTime
		c.stepWithin(closeLook)
		return true, false
	}
	if w.blinks == 0 && s.heard.hasAnswered(s.order.Probe) {
		w.nextBlink = w.age
	}
	// A find shows only in a job that has run, and gone quiet again.
	ready := !s.order.Paused && s.heard.busy == 0
	if !ready || w.age < w.nextBlink && !c.mustWait(s) {
		if !c.mustWait(s) && (w.phase == seeking || w.age < answerTime) {
			c.stepWithin(max(w.nextBlink-w.age, closeLook/2))
		}
		return false, false
	}
	w.blinks, w.blinkedAt = w.blinks+1, c.now
	w.sliced = c.holder != nil && c.holder != s && !s.first()
	w.sought = max(w.age+pauseTime, w.found+probeTime)
	w.age += pauseLag
	return true, true
}
