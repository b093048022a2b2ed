package gpucheck

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

// shimThread is the name of the thread that the shim starts in each process.
const shimThread = "gpushare"

func (b *bench) cpuRows(job part) []row {
	add := func(name string, most, from float64, parts ...part) row {
		var governor, shim float64
		s := scene{tenants: withShares(75, 25), parts: parts, window: span{from, from + 1.5*b.length}}
		s.watch = func(workers []*peer, wait func() error) (err error) {
			governor, shim, err = meterCPU(workers, wait)
			return err
		}
		return b.row(name, fmt.Sprintf("under %g%% of a core", most), s.tenants, func(ctx context.Context, t *trial) (Result, error) {
			_, err := b.play(ctx, t, s)
			return judge(governor < most && shim < most, fmt.Sprintf("governor %.2f, shim %.2f", governor, shim), ""), err
		})
	}
	// A card counts as contended for three seconds after its second job stops.
	return []row{add("cpu-contended", 3, 0.5, job, job), add("cpu-uncontended", 0.1, 3.5, part{}, job)}
}

// meterCPU returns the percentage of a core that the busiest keeper and the busiest shim use during wait.
func meterCPU(workers []*peer, wait func() error) (governor, shim float64, err error) {
	if _, err := os.Stat("/proc/self/schedstat"); err != nil {
		return 0, 0, skipped("this kernel has no /proc/PID/schedstat")
	}
	keepers, err := findKeepers(workers)
	if err != nil {
		return 0, 0, err
	}
	var shims []int
	for _, w := range workers {
		shims = append(shims, w.hello.PID)
	}
	start := time.Now()
	keepersBefore, keepersErr := cpuTimes(keepers, "")
	shimsBefore, shimsErr := cpuTimes(shims, shimThread)
	if err := errors.Join(keepersErr, shimsErr, wait()); err != nil {
		return 0, 0, err
	}
	elapsed := time.Since(start)
	keepersAfter, keepersErr := cpuTimes(keepers, "")
	shimsAfter, shimsErr := cpuTimes(shims, shimThread)
	busiest := func(before, after map[int]time.Duration) (percent float64) {
		for pid := range after {
			percent = max(percent, 100*float64(after[pid]-before[pid])/float64(elapsed))
		}
		return percent
	}
	if len(keepersAfter) == 0 || len(shimsAfter) == 0 {
		return 0, 0, fmt.Errorf("found %d keepers and %d shim threads to measure", len(keepersAfter), len(shimsAfter))
	}
	return busiest(keepersBefore, keepersAfter), busiest(shimsBefore, shimsAfter), errors.Join(keepersErr, shimsErr)
}

// findKeepers finds the processes that govern the workers, each of which names its booking.
func findKeepers(workers []*peer) ([]int, error) {
	processes, err := procfs.AllProcs()
	var pids []int
	for _, process := range processes {
		// Any other process may have ended by now.
		if args, err := process.CmdLine(); err == nil && slices.ContainsFunc(workers, func(w *peer) bool {
			// The directory of no fence is ".", which any process may have among its arguments.
			return w.hello.Fence != "" && slices.Contains(args, filepath.Dir(w.hello.Fence))
		}) {
			pids = append(pids, process.PID)
		}
	}
	return pids, err
}

// cpuTimes adds up each process's threads of that name, or all of them. It reads the scheduler's
// nanoseconds, since the ticks in /proc/PID/stat are longer than all that the target allows.
func cpuTimes(pids []int, name string) (map[int]time.Duration, error) {
	times := map[int]time.Duration{}
	for _, pid := range pids {
		threads, err := procfs.AllThreads(pid)
		if err != nil {
			return nil, err
		}
		for _, thread := range threads {
			comm, commErr := thread.Comm()
			stat, statErr := thread.Schedstat()
			// A thread that has just ended has neither.
			if commErr == nil && statErr == nil && (name == "" || comm == name) {
				times[pid] += time.Duration(stat.RunningNanoseconds)
			}
		}
	}
	return times, nil
}
