package policy

import "time"

const (
	// tailMemory is about how many spells an estimate rests on.
	tailMemory = 8
	// streak is how many spells in a row are no longer chance.
	streak = 3
)

// estimate is what timed spells say of a job's tail.
type estimate struct {
	// length is the patience with which the job is charged, on average, for what it ran.
	length time.Duration
	// bridge is the patience that covers all spells of a job that has no gaps, or zero.
	bridge time.Duration
	spells int
	// These count the spells in a row that had no gap, and that were far above or below settled,
	// the length before them.
	unbroken, above, below int
	settled                time.Duration
}

// learn moves the estimate by the error in what the spell would have been charged.
func (e *estimate) learn(spell spell) {
	if !e.inDoubt() {
		e.settled = e.length
	}
	e.above = countIf(spell.work > 2*e.settled+shortTail/4, e.above)
	e.below = countIf(e.settled > 3*spell.work+shortTail, e.below)
	if e.above >= streak || e.below >= streak && !spell.unbroken { // Its work has changed.
		e.length, e.spells, e.above, e.below = 0, 0, 0, 0
	}
	e.spells = min(e.spells+1, tailMemory)
	e.length += (spell.work - min(e.length, spell.length)) / time.Duration(e.spells)

	e.unbroken = countIf(spell.unbroken, e.unbroken)
	if e.unbroken == 0 {
		e.bridge = 0
	} else if e.unbroken >= streak || e.unbroken == e.spells && spell.work > shortTail {
		e.bridge = max(e.bridge, 3*spell.length/2+closeLook)
	}
}

func countIf(continues bool, count int) int {
	if !continues {
		return 0
	}
	return count + 1
}

func (e *estimate) inDoubt() bool { return e.above > 0 || e.below > 0 && e.below < 2*streak }

// learnGap learns from a spell in which the job seemed idle.
func (e *estimate) learnGap(gap time.Duration) {
	if gap > e.bridge {
		e.bridge = 0
	}
}

// patience is scattered over a look, so that whole looks make up the estimate on average.
func (e *estimate) patience(now time.Duration) time.Duration {
	length := max(e.length, e.bridge)
	if length < closeLook/2 {
		return 0
	}
	return length + scale(closeLook, scatter(now))
}
