package gpumodel

import (
	"slices"
	"time"

	"gpushare.io/gpushare/isolation"
)

// Result is what happened during a measurement. Figures without a unit are percentages of it.
type Result struct {
	Jobs []JobResult
	// Used is the time that the jobs spent in kernels, all told.
	Used float64
	// Steps is how many times a second the controller ran.
	Steps float64
	// TinyClashes counts the times, since the start, that two unpaused contexts held a tiny slice.
	TinyClashes int
}

// JobResult is one job's part of a [Result].
type JobResult struct {
	// Time is its time in kernels on each card, and Starved that of its least served process.
	Time, Starved float64
	// Compute and Throttled are what the metrics would say.
	Compute, Throttled float64
	// InDriver is the time that each of its shims spent in driver calls.
	InDriver     float64
	LongestPause time.Duration
	// P99 is that percentile of the time that its steps took.
	P99 time.Duration
}

// Times lists each job's time.
func (r Result) Times() []float64 {
	times := make([]float64, len(r.Jobs))
	for i, job := range r.Jobs {
		times[i] = job.Time
	}
	return times
}

// Measure lets time pass, and tells what happened in it.
func (m *Model) Measure(d time.Duration) Result {
	percent := func(part time.Duration) float64 { return 100 * float64(part) / float64(d) }
	result := Result{Jobs: make([]JobResult, len(m.jobs))}
	for i, job := range m.jobs {
		job.latencies, job.longestPause, job.inDriver = nil, 0, 0
		for _, p := range job.processes {
			p.context.card.book()
			p.context.worked = 0
		}
		before := m.usage(i)
		result.Jobs[i] = JobResult{Compute: -percent(before.Compute), Throttled: -percent(before.Throttled), Starved: 100}
	}
	m.agent.steps = 0
	m.Run(d)

	result.Steps, result.TinyClashes = float64(m.agent.steps)/d.Seconds(), m.tinyClashes
	for i, job := range m.jobs {
		r, after := &result.Jobs[i], m.usage(i)
		r.Compute += percent(after.Compute)
		r.Throttled += percent(after.Throttled)
		r.InDriver = percent(job.inDriver) / float64(len(job.processes))
		r.LongestPause = job.longestPause
		for _, p := range job.processes {
			p.context.card.book()
			r.Time += percent(p.context.worked) / float64(len(job.Cards))
			r.Starved = min(r.Starved, percent(p.context.worked))
			if p.context.paused {
				r.LongestPause = max(r.LongestPause, m.now-p.shim.pausedAt)
			}
		}
		if slices.Sort(job.latencies); len(job.latencies) > 0 {
			r.P99 = job.latencies[len(job.latencies)*99/100]
		}
		result.Used += r.Time
	}
	return result
}

// Simulate starts the jobs, lets them settle, and measures them.
func Simulate(options Options, d time.Duration, specs ...Spec) Result {
	m := New(options)
	for _, spec := range specs {
		m.Add(spec)
	}
	m.Run(3 * time.Second)
	if options.LostRings > 0 { // A job goes unnoticed until one of its reminders is heard.
		m.Run(4 * isolation.Reminder)
	}
	return m.Measure(d)
}

// Speeds gives each job's time as a percentage of what its program gets on a card of its own.
// The processes of one job are together compared with one of them alone.
func Speeds(options Options, d time.Duration, specs ...Spec) []float64 {
	speeds := Simulate(options, d, specs...).Times()
	for i, spec := range specs {
		alone := Spec{Share: 100, Program: spec.Program, Cards: spec.Cards}
		speeds[i] *= 100 / Simulate(Options{}, time.Second, alone).Used
	}
	return speeds
}

func (m *Model) checkTinySlices(c *card) {
	holders := 0
	for _, context := range c.contexts {
		if context.slice == isolation.TinySlice && !context.paused {
			holders++
		}
	}
	if holders > 1 {
		m.tinyClashes++
	}
}
