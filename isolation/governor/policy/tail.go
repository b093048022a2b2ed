package policy

import "time"

const (
	// A tail is timed for up to maxTail. In a job that takes turns, its neighbours' time slices
	// reveal one that is longer than shortTail.
	maxTail   = time.Second
	shortTail = 8 * time.Millisecond
)

// tail is the work that a job does after its queue pointers stop. Without it, a job of single
// kernels with gaps between them would be charged next to nothing.
type tail struct {
	estimate
	stopwatch stopwatch
	schedule  schedule
	heard     activity
	// assumed is work still to be charged for a launch that ended a timing: the order that gives
	// the job its patience back may come too late for it.
	assumed time.Duration
	// period is about the time from one launch to the next.
	period, launchedAt time.Duration
}

// observe returns the job's latest reports, with the work that they do not show.
func (t *tail) observe(s *seat, now time.Duration) activity {
	heard, w := s.heard, &t.stopwatch
	latest := t.hear(s, now)
	if !s.watched || !heard.answering() {
		w.phase, t.assumed = stopped, 0
		return heard
	}
	if spell, done := w.observe(now, latest); done {
		t.finish(s, now, spell)
		if latest.launched && t.length > shortTail {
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
	if !latest.busy && (w.phase == seeking || t.assumed > 0) {
		heard.busy, heard.prompt = 1, true
	}
	return heard
}

func (t *tail) hear(s *seat, now time.Duration) news {
	before := t.heard
	t.heard = s.heard
	latest := news{busy: t.heard.busy > 0, blinking: s.blinking()}
	if t.heard.contexts != before.contexts { // The sums are of other processes.
		return latest
	}
	revealed := t.heard.revealed - before.revealed
	launches := t.heard.bursts - before.bursts - revealed
	latest.launched, latest.revealed = launches > 0, revealed > 0
	if latest.launched {
		t.schedule.launches += int(launches)
		t.period += (min(now-t.launchedAt, maxTail) - t.period) / tailMemory
		t.launchedAt, t.assumed = now, 0
	}
	return latest
}

// finish learns nothing from the end of a spell: long ones are the likeliest to be met midway.
func (t *tail) finish(s *seat, now time.Duration, spell spell) {
	t.schedule.blinks += t.stopwatch.blinks
	if t.stopwatch.whole || spell.cutShort {
		t.learn(spell)
		t.schedule.rest(s, now, spell, tailMemory-t.spells)
		t.schedule.hurried = t.inDoubt()
	}
}

func (t *tail) advance(elapsed, used time.Duration) {
	t.assumed = max(t.assumed-used, 0)
	t.stopwatch.advance(elapsed, used)
}

// worthFinding is how long a quiet spell must last before a kernel in it would be news: far longer
// than the estimate, and long enough to take the job past its share.
func (t *tail) worthFinding(share float64) time.Duration {
	return min(max(t.length, scale(t.period, share)-t.length), maxPatience)
}
