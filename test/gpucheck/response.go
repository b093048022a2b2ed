package gpucheck

import (
	"context"
	"fmt"
	"math"
)

// capChange lowers a running job's cap from 50 to 10.
func (b *bench) capChange(job part) []row {
	const before, after = 50, 10
	s := scene{tenants: cappedAt(before), parts: []part{job}, window: span{0.5, 1.8}, newCap: after}
	return []row{b.row("cap-change/"+job.workload, "within 1000 ms", s.tenants, func(ctx context.Context, t *trial) (Result, error) {
		full, err := b.fullRate(ctx, t, job)
		if err != nil {
			return Result{}, err
		}
		played, err := b.play(ctx, t, s)
		if err != nil {
			return Result{}, err
		}
		between := full * (before + after) / 2 / 100
		if played[0].rate(span{settle, s.window.from}) <= between {
			return judge(false, "slow before the change", ""), nil
		}
		delay := slowFrom(played[0], s.window, between)
		return judge(delay <= 1, formatDelay(delay), ""), nil
	})}
}

// slowFrom returns how far into the window the job falls below a rate for good, or infinity.
func slowFrom(done steps, window span, rate float64) float64 {
	const reach, stride = 0.15, 0.01 // Each look takes in three of a cap's periods.
	delay := math.Inf(1)
	for at := window.to - reach; at >= window.from && done.rate(span{at - reach, at + reach}) < rate; at -= stride {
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

// besideServer puts a latency-critical model server beside training jobs with these shares.
func (b *bench) besideServer(trainers ...int) scene {
	server := part{workload: "inference", burst: 1, rest: 0.025}
	s := scene{tenants: append([]tenant{{share: 25, critical: true}}, withShares(trainers...)...), parts: []part{server}, window: b.window(4)}
	for range trainers {
		s.parts = append(s.parts, part{workload: "train"})
	}
	return s
}

func (b *bench) latency(allowed float64, trainers ...int) row {
	s := b.besideServer(trainers...)
	server, training := s.parts[0], s.parts[1]
	name, target := fmt.Sprintf("latency-beside-%d", len(trainers)), fmt.Sprintf("+%g%%, keeps 90", allowed)
	return b.row(name, target, s.tenants, func(ctx context.Context, t *trial) (Result, error) {
		alone, err := b.solo(ctx, t, server, s.window)
		if err != nil {
			return Result{}, err
		}
		full, err := b.fullRate(ctx, t, training)
		if err != nil {
			return Result{}, err
		}
		fenced, plain, err := b.playBoth(ctx, t, s)
		if err != nil {
			return Result{}, err
		}
		const format = "p99 %+.1f%%, keeps %.0f"
		base := fmt.Sprintf(" (of %.2f ms)", 1e3*quantile(alone.latencies(s.window), 0.99))
		added, kept := serverFigures(fenced, alone, s.window, full)
		plainAdded, plainKept := serverFigures(plain, alone, s.window, full)
		return judge(added <= allowed && kept >= 90, fmt.Sprintf(format, added, kept)+base, fmt.Sprintf(format, plainAdded, plainKept)), nil
	})
}

// serverFigures returns the percentage added to the server's p99, and the percentage that training
// kept of the time that the server did not need.
func serverFigures(played []steps, alone steps, window span, trainingRate float64) (added, kept float64) {
	served, unhindered := played[0], alone.latencies(window)
	added = 100 * (quantile(served.latencies(window), 0.99)/quantile(unhindered, 0.99) - 1)
	left := 1 - served.rate(window)*quantile(unhindered, 0.5)
	for _, trained := range played[1:] {
		kept += 100 * trained.rate(window) / trainingRate / left
	}
	return added, kept
}
