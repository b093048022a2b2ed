package gpucheck

import (
	"context"
	"fmt"
	"math"
)

// capChange changes a running job's cap.
func (b *bench) capChange(job part, before, after int) row {
	s := scene{tenants: cappedAt(before), parts: []part{job}, window: span{0.5, 1.8}, newCap: after}
	name := fmt.Sprintf("cap-change-%d-%d/%s", before, after, job.workload)
	return b.row(name, "within 1000 ms", s.tenants, func(ctx context.Context, t *trial) (Result, error) {
		full, err := b.fullRate(ctx, t, job)
		if err != nil {
			return Result{}, err
		}
		played, err := b.play(ctx, t, s)
		if err != nil {
			return Result{}, err
		}
		between := full * float64(before+after) / 2 / 100
		changed := func(during span) bool { return (played[0].rate(during) > between) == (after > before) }
		if changed(span{settle, s.window.from}) {
			return judge(false, "the first cap did not hold", ""), nil
		}
		delay := holdsFrom(s.window, changed)
		return judge(delay <= 1, formatDelay(delay), ""), nil
	})
}

// holdsFrom returns how far into the window a condition comes to hold for good, or infinity.
func holdsFrom(window span, holds func(span) bool) float64 {
	const reach, stride = 0.15, 0.01 // Each look takes in over three of a cap's periods.
	delay := math.Inf(1)
	for at := window.to - reach; at >= window.from && holds(span{at - reach, at + reach}); at -= stride {
		delay = at - window.from
	}
	return delay
}

// arrival has a larger share start work beside a job that had the card to itself.
func (b *bench) arrival(name string) func(part) []row {
	const arrives = 0.25
	newcomer := part{workload: "kernel-1ms", delay: arrives}
	return func(job part) []row {
		s := scene{tenants: withShares(75, 25), parts: []part{newcomer, job}, window: span{arrives, arrives + 0.25}}
		return []row{b.row(name+"/"+job.workload, "within 100 ms", s.tenants, func(ctx context.Context, t *trial) (Result, error) {
			fenced, plain, err := b.playBoth(ctx, t, s)
			if err != nil {
				return Result{}, err
			}
			delay := firstTurn(fenced[0])
			return judge(delay <= 0.1, formatDelay(delay), formatDelay(firstTurn(plain[0]))), nil
		})}
	}
}

func (b *bench) playBoth(ctx context.Context, t *trial, s scene) (fenced, plain []steps, err error) {
	if fenced, err = b.play(ctx, t, s); err == nil {
		plain, err = b.play(ctx, t, s.plain())
	}
	return fenced, plain, err
}

// firstTurn returns how long a job of 1 ms kernels waited to run ten in a row with the card to
// itself, or infinity. Under time-slicing it never does.
func firstTurn(done steps) float64 {
	const run, patience = 10, 0.0125
	for i := run; i < len(done); i++ {
		if done[i].Finished-done[i-run].Finished <= patience {
			return done[i-run].Finished - done[0].Queued
		}
	}
	return math.Inf(1)
}

func formatDelay(seconds float64) string {
	if math.IsInf(seconds, 1) {
		return "never"
	}
	return fmt.Sprintf("%.0f ms", 1e3*seconds)
}
