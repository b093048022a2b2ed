package policy

import "time"

const (
	// A tail is timed for up to maxTail. In a job that takes turns, its neighbours' time slices
	// reveal one that is longer than shortTail.
	maxTail   = time.Second
	shortTail = 8 * time.Millisecond
	// tailMemory is about how many spells the estimate rests on.
	tailMemory = 8
	// streak is how many spells in a row are no longer chance.
	streak = 3
)

// tail is the work that a job does after its queue pointers stop. Without it, a job of single
// kernels with gaps between them would be charged next to nothing.
type tail struct {
	// length is the patience with which the job is charged, on average, for what it ran.
	length time.Duration
	// bridge is the patience that covers all spells of a job that has no gaps, or zero.
	bridge time.Duration
	spells int
	// unbroken counts the spells in a row that had no gap, and lopsided those far above the estimate or,
	// if negative, below it.
	unbroken, lopsided int
	beforeStreak       time.Duration
	stopwatch          stopwatch
	// assumed is work still to be charged for a launch that ended a timing: the order that gives
	// the job its patience back may come too late for it.
	assumed  time.Duration
	heard    activity
	schedule schedule
}

// observe returns the job's latest reports, with the work that they do not show.
func (t *tail) observe(s *seat, now time.Duration) activity {
	heard, w := s.heard, &t.stopwatch
	revealed := heard.revealed - t.heard.revealed
	launches := heard.bursts - t.heard.bursts - revealed
	latest := news{busy: heard.busy > 0, launched: launches > 0, revealed: revealed > 0}
	t.heard = heard
	if !s.watched || heard.contexts == 0 {
		w.phase, t.assumed = stopped, 0
		return heard
	}
	if latest.launched {
		t.schedule.launches += int(launches)
		t.assumed = 0
	}
	if spell, done := w.observe(now, latest); done {
		t.finish(s, now, spell)
		if latest.launched && t.estimate() > shortTail {
			t.assumed = s.patience()
		}
	}
	if w.phase == stopped && t.schedule.isDue(s, now, latest) {
		*w = stopwatch{phase: armed, longest: shortTail, expected: t.length}
		if s.metered() {
			w.longest = maxTail
		}
		w.observe(now, latest)
	}
	if !latest.busy && (w.phase == blinking || t.assumed > 0) {
		heard.busy, heard.prompt = 1, true
	}
	return heard
}

// finish learns nothing from the end of a spell: long ones are the likeliest to be met midway.
func (t *tail) finish(s *seat, now time.Duration, spell spell) {
	t.schedule.blinks += t.stopwatch.blinks
	if t.stopwatch.whole || spell.cutShort {
		t.learn(spell)
		t.schedule.rest(s, now, spell, tailMemory-t.spells)
		if t.lopsided != 0 {
			t.schedule.hurry(now)
		}
	}
}

func (t *tail) advance(elapsed, used time.Duration) {
	t.assumed = max(t.assumed-used, 0)
	t.stopwatch.advance(elapsed, used)
}

// learn moves the estimate by the error in what the spell would have been charged.
func (t *tail) learn(spell spell) {
	if t.isOutdatedBy(spell) {
		t.length, t.spells, t.lopsided = 0, 0, 0
	}
	t.spells = min(t.spells+1, tailMemory)
	t.length += (spell.work - min(t.length, spell.length)) / time.Duration(t.spells)
	if t.unbroken++; !spell.unbroken {
		t.unbroken, t.bridge = 0, 0
	} else if t.unbroken >= streak || t.unbroken == t.spells && spell.work > shortTail {
		t.bridge = max(t.bridge, 3*spell.length/2+closeLook)
	}
}

// isOutdatedBy tells whether the spell completes a streak that is far to one side of the estimate.
func (t *tail) isOutdatedBy(spell spell) bool {
	if t.lopsided == 0 {
		t.beforeStreak = t.length
	}
	switch {
	case spell.work > 2*t.beforeStreak+shortTail/4:
		t.lopsided = max(t.lopsided, 0) + 1
	case t.beforeStreak > 3*spell.work+shortTail:
		t.lopsided = min(t.lopsided, 0) - 1
	default:
		t.lopsided = 0
	}
	return t.lopsided >= streak || t.lopsided <= -streak && !spell.unbroken
}

// learnGap learns from a spell in which the job seemed idle.
func (t *tail) learnGap(gap time.Duration) {
	if gap > t.bridge {
		t.bridge = 0
	}
}

func (t *tail) estimate() time.Duration { return max(t.length, t.bridge) }

// patience is scattered over a look, so that whole looks make up the estimate on average.
func (t *tail) patience(now time.Duration) time.Duration {
	if t.estimate() < closeLook/2 {
		return 0
	}
	return t.estimate() + scale(closeLook, scatter(now))
}

// relearn starts afresh if a kernel has been found long after the estimate ran out.
func (t *tail) relearn(now, quiet time.Duration) {
	if quiet >= firstSlice && t.estimate() < firstSlice {
		t.spells = 0
		t.schedule.hurry(now)
	}
}
