package policy

import "time"

const (
	// A blink takes a process 2 ms in the driver, and idles the card if it has the turn. So each
	// earns a rest, which is longer in a job that only takes turns.
	restPerBlink     = 300 * time.Millisecond
	turnRestPerBlink = 2 * time.Second
	// A timing starts at a launch. A job that always seems busy shows none, and is timed this much later.
	launchWait     = 200 * time.Millisecond
	turnLaunchWait = 30 * time.Second
	// A blink delays a request that it meets. So a latency-critical job that is well within its share
	// is timed only once in restLaunches, too seldom to move a p99, unless a probe finds a longer kernel.
	wellWithin   = 0.85
	restLaunches = 500
)

// schedule says when a job's tail is next timed.
type schedule struct {
	dueAt       time.Duration
	dueLaunches int
	hurried     bool
	// These count from the end of the last timing, which was at since.
	since, compute   time.Duration
	launches, blinks int
}

func (t *schedule) isDue(s *seat, now time.Duration, latest news) bool {
	late := now - t.dueAt
	switch {
	case !s.metered() && s.sight.patience > shortTail: // It is charged for more than a timing would find.
		return false
	case t.hurried:
		return latest.busy || latest.launched
	case t.launches < t.dueLaunches && s.first():
		return false
	case latest.launched:
		return late >= 0
	case s.metered():
		return latest.busy && late >= launchWait
	default:
		return latest.busy && late >= turnLaunchWait && s.tail.patience(now) > 0
	}
}

// rest is halved for each spell that the estimate still lacks.
func (t *schedule) rest(s *seat, now time.Duration, last spell, lacking int) {
	perBlink := turnRestPerBlink
	if s.metered() {
		perBlink = restPerBlink
	}
	rest := perBlink * time.Duration(max(t.blinks, 1)*s.contexts)
	next := schedule{dueAt: now + (rest >> lacking), since: now, compute: s.usage.Compute}
	used := max(s.usage.Compute-t.compute, last.work*time.Duration(t.launches))
	if s.first() && lacking == 0 && used < scale(now-t.since, wellWithin*min(s.share, s.limit)) {
		next.dueLaunches = restLaunches
	}
	*t = next
}
