package policy

import (
	"fmt"
	"slices"
	"time"

	"gpushare.io/gpushare/isolation"
)

// The bounds of a weight.
const (
	MinWeight = 0.001
	MaxWeight = 1000
)

// Job is one container, however many processes it has.
type Job struct {
	// Limit caps it at this percentage of each card's time. Zero means no cap.
	Limit int

	group     string
	weight    float64
	critical  bool
	seats     []*seat
	processes []process
	heardAt   time.Duration
	orders    []isolation.Order
}

// process is a report, and the time when its sender last showed signs of life.
type process struct {
	isolation.Report
	heard time.Duration
}

// Usage is a job's use of one card.
type Usage struct {
	// Compute is the time that it ran. Jobs that run side by side split the time, so the jobs of a
	// card add up to no more than the clock. While a card is not contended its queues are looked at
	// seldom, and short gaps in the work count as work.
	Compute time.Duration
	// Throttled is the time that it had work and was paused.
	Throttled time.Duration
}

func (j *Job) limit() float64 {
	if j.Limit == 0 {
		return 1
	}
	return float64(j.Limit) / 100
}

// SetWeight scales the job's claim on spare time against the other jobs of its group. The group as
// a whole claims what its shares do, so no weight takes anything from outside it.
func (j *Job) SetWeight(group string, weight float64) error {
	if inRange := weight >= MinWeight && weight <= MaxWeight; !inRange {
		return fmt.Errorf("weight %v is not between %v and %v", weight, MinWeight, MaxWeight)
	}
	j.group, j.weight = group, weight
	return nil
}

// Hear takes the reports of all the job's live processes.
func (j *Job) Hear(now time.Duration, reports []isolation.Report) {
	j.heardAt = now
	known := len(j.processes)
	for _, report := range reports {
		heard := now
		for i := range j.processes[:known] {
			if before := &j.processes[i]; before.Process == report.Process && before.Looks == report.Looks {
				heard = before.heard
			}
		}
		j.processes = append(j.processes, process{report, heard})
	}
	j.processes = slices.Delete(j.processes, 0, known)
	for i, s := range j.seats {
		s.heard = summarize(j.processes, i, now)
	}
}

// MustBeHeard tells whether to hear the job before a step even if no report has changed. Signs of life
// are needed about once a tick, however often other cards cause a step, but no claim on a tiny slice or answer to a blink may be missed.
func (j *Job) MustBeHeard(now time.Duration) bool {
	return slices.ContainsFunc(j.seats, func(s *seat) bool {
		probed := s.tail.stopwatch.needsSight() || s.blinking()
		return s.tiny || probed || (s.busy > 0 || s.watched) && (now-j.heardAt >= tick/2 || s.card.hasCritical())
	})
}

// Orders returns an order for each of the grant's cards, valid until the next call. They are due if
// they have changed since the last call, or hold a lease that must be renewed.
func (j *Job) Orders() (orders []isolation.Order, due bool) {
	for i, s := range j.seats {
		due = due || s.watched || s.order != j.orders[i]
		j.orders[i] = s.order
	}
	return j.orders, due
}

// Usage returns the job's use of each of the grant's cards, up to now.
func (j *Job) Usage(now time.Duration) []Usage {
	usage := make([]Usage, len(j.seats))
	for i, s := range j.seats {
		s.card.charge(now)
		usage[i] = s.usage
	}
	return usage
}

// alignTurns gives a job all its cards while it holds the one where it is due the least. Ranks that
// wait for each other would otherwise advance only while their turns happen to overlap.
func (j *Job) alignTurns() {
	var tightest *seat
	for _, s := range j.seats {
		if s.competes() && (tightest == nil || s.rate < tightest.rate-roundoff) {
			tightest = s
		}
	}
	if tightest == nil || tightest.card.holder != tightest {
		return
	}
	for _, s := range j.seats {
		if s != tightest {
			s.card.lend(s)
		}
	}
}
