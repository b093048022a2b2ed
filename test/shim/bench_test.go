package shim_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

// compare measures without and with the shim in turns, and reports the medians. The baselines are
// the simulated driver's and say nothing of a real one; the difference is the shim's own work.
func compare(b *testing.B, rounds int, without, with func() time.Duration) {
	var baseline, added []time.Duration
	for range rounds {
		bare := without()
		baseline, added = append(baseline, bare), append(added, with()-bare)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(slices.Sorted(slices.Values(baseline))[rounds/2])/1000, "µs-baseline")
	b.ReportMetric(float64(slices.Sorted(slices.Values(added))[rounds/2])/1000, "µs-added")
}

// compareCalls times a command that repeats some calls, in processes with `live` other allocations.
func compareCalls(b *testing.B, live int, command string) {
	const repeats = 200
	measure := func(p *simdriver.Process) func() time.Duration {
		p.Expect("via malloc", ok)
		for range live {
			p.Expect("alloc 2Mi", ok)
		}
		return func() time.Duration {
			_, nanoseconds, _ := strings.Cut(p.Do(fmt.Sprintf(command, repeats)), "nanoseconds=")
			elapsed, err := time.ParseDuration(nanoseconds + "ns")
			must.Succeed(b, err)
			return elapsed / repeats
		}
	}
	compare(b, 101, measure(simdriver.New(b, 1).Start(b)), measure(newTenant(b, simdriver.New(b, 1), 40*gib).start()))
}

// BenchmarkMallocAndFree makes the five driver calls of a cudaMalloc and a cudaFree.
func BenchmarkMallocAndFree(b *testing.B) {
	for _, live := range []int{20, 1000} {
		b.Run(fmt.Sprint("beside-", live), func(b *testing.B) { compareCalls(b, live, "cycle 1 %d 8Mi") })
	}
}

func BenchmarkSizeQuery(b *testing.B) {
	compareCalls(b, 20, "time-sizes %d")
}

func timeRun(environ []string, command ...string) (time.Duration, error) {
	process := exec.Command(command[0], command[1:]...)
	process.Env = append([]string{}, environ...)
	start := time.Now()
	err := process.Run()
	return time.Since(start), err
}

func BenchmarkStart(b *testing.B) {
	c := newTenant(b, simdriver.New(b, 1), 4*gib)
	for name, command := range map[string][]string{"no-gpu": {"true"}, "first-allocation": {c.driver.Program, "alloc", "2Mi"}} {
		b.Run(name, func(b *testing.B) {
			measure := func(environ ...string) func() time.Duration {
				return func() time.Duration {
					elapsed, err := timeRun(environ, command...)
					must.Succeed(b, err)
					return elapsed
				}
			}
			compare(b, 301, measure(), measure(c.fence.Environ(c.shim)...))
		})
	}
}

// BenchmarkStart300In50Fences starts them 150 at a time, and waits until each has allocated and ended.
func BenchmarkStart300In50Fences(b *testing.B) {
	driver := simdriver.New(b, 1)
	var fenced [][]string
	for range 50 {
		c := newTenant(b, driver, 4*gib)
		fenced = append(fenced, c.fence.Environ(c.shim))
	}
	measure := func(environs [][]string) func() time.Duration {
		return func() time.Duration {
			var clients errgroup.Group
			clients.SetLimit(150) // The card has room for that many contexts.
			start := time.Now()
			for i := range 300 {
				clients.Go(func() error {
					_, err := timeRun(environs[i%len(environs)], driver.Program, "alloc", "2Mi")
					return err
				})
			}
			must.Succeed(b, clients.Wait())
			return time.Since(start)
		}
	}
	compare(b, 5, measure([][]string{nil}), measure(fenced))
}
