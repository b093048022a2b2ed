package gpucheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"gpushare.io/gpushare/isolation"
)

// victims finds the processes that a failure row stops.
type victims func(workers []*peer) ([]int, error)

func firstWorker(workers []*peer) ([]int, error) { return []int{workers[0].hello.PID}, nil }

// whileStopped judges a scene by the time in which the victims are stopped and every order has lapsed.
// To the others, a process that is stopped is the same as one that has died, but it can go on afterwards.
func (b *bench) whileStopped(name, target string, s scene, find victims, decide func(played []steps, window span, stepAlone float64) (string, bool)) row {
	const stopAt = 0.3
	lapsed := stopAt + isolation.Lease.Seconds()
	window := span{lapsed + settle, lapsed + b.window(1).to}
	s.window = span{stopAt, window.to}
	s.watch = func(workers []*peer, wait func() error) error {
		pids, err := find(workers)
		if err != nil || len(pids) == 0 {
			return errors.Join(errors.New("found no process to stop"), err)
		}
		return errors.Join(signalAll(pids, syscall.SIGSTOP), wait(), signalAll(pids, syscall.SIGCONT))
	}
	return b.row(name, target, s.tenants, func(ctx context.Context, t *trial) (Result, error) {
		full, err := b.fullRate(ctx, t, s.parts[len(s.parts)-1])
		if err != nil {
			return Result{}, err
		}
		played, err := b.play(ctx, t, s)
		if err != nil {
			return Result{}, err
		}
		measured, met := decide(played, window, 1/full)
		return judge(met, measured, ""), nil
	})
}

func signalAll(pids []int, signal syscall.Signal) (err error) {
	for _, pid := range pids {
		err = errors.Join(err, syscall.Kill(pid, signal))
	}
	return err
}

// neighbourStopped stops the larger share, which may be paused or hold the card just then.
func (b *bench) neighbourStopped(job part) row {
	return b.whileStopped("neighbour-stopped", "at least 95", b.scene(withShares(75, 25), job, job), firstWorker,
		func(played []steps, window span, stepAlone float64) (string, bool) {
			return totalling(95)([]float64{100 * played[1].rate(window) * stepAlone})
		})
}

// capWithoutGovernor leaves a shim to keep to its cap by the clock.
func (b *bench) capWithoutGovernor(job part) row {
	return b.whileStopped("governor-stopped/cap-25", "within 2", b.scene(cappedAt(25), job), findKeepers,
		func(played []steps, window span, stepAlone float64) (string, bool) {
			percent, _ := cardTime(played[0], window, stepAlone)
			return near(2, 25)([]float64{percent})
		})
}

// trainersWithoutGovernor fails if one of two trainers stays paused, or keeps its tiny slice.
func (b *bench) trainersWithoutGovernor() row {
	const least = 30
	return b.whileStopped("governor-stopped/trainers", fmt.Sprint("each at least ", least), b.besideServer(2), findKeepers,
		func(played []steps, window span, stepAlone float64) (string, bool) {
			speeds := []float64{100 * played[1].rate(window) * stepAlone, 100 * played[2].rate(window) * stepAlone}
			return formatRatio(speeds), slices.Min(speeds) >= least
		})
}
