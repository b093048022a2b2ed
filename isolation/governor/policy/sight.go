package policy

import "time"

const (
	// A gap shorter than shortGap is not worth handing the card over for.
	shortGap = 5 * time.Millisecond
	// maxPatience bounds the time for which a job that has finished can keep the card.
	maxPatience = 100 * time.Millisecond
	// patienceFades is the time constant with which patience is unlearned.
	patienceFades = 4 * time.Second
)

// sight makes up for what queue pointers do not show. They stand still during the last kernel of a
// queue and, on cards that do not write the read pointer, during all of it. So a job whose queues
// have stopped is probed: if the driver has preempted a kernel of its since the last probe, it has
// work. It then gets more patience, and is believed for longer the next time.
type sight struct {
	patience     time.Duration
	lastGapShort bool
	doubt        doubt
}

// doubt is how the books are wrong if a job has had work since its queues stopped.
type doubt struct {
	// used is the time that it ran, of which others were charged for misplaced.
	used, misplaced time.Duration
	// unearned is the credit that it missed.
	unearned time.Duration
}

// reveal learns that the job had work all through a quiet spell.
func (s *sight) reveal(quiet time.Duration) {
	s.patience = min(2*s.patience+min(quiet, 2*shortGap), maxPatience)
}

// learnGap learns from a spell in which the job seemed idle. One short gap may be chance.
func (s *sight) learnGap(gap time.Duration) {
	short := gap < shortGap
	if !short {
		s.patience /= 2
	} else if s.lastGapShort {
		s.patience = min(s.patience+gap+closeLook/2, maxPatience)
	}
	s.lastGapShort = short
}

func (s *sight) fade(elapsed time.Duration) {
	s.patience = scale(s.patience, float64(patienceFades)/float64(patienceFades+elapsed))
}
