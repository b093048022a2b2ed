package policy_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"gpushare.io/gpushare/test/gpumodel"
)

// These tests run the policy on the model. With -v they print the figures of docs/performance.md.

const (
	ms   = time.Millisecond
	span = 6 * time.Second
)

var seed = flag.Uint64("seed", 0, "the seed of the model")

func h100() gpumodel.Options { return gpumodel.Options{Seed: *seed} }

type jobs = []gpumodel.Spec

func job(share int, program gpumodel.Program) gpumodel.Spec {
	return gpumodel.Spec{Share: share, Program: program}
}

func busy(share int) gpumodel.Spec { return job(share, gpumodel.Matmul) }

// workloads are always busy. Keep the policy from being tuned on the last.
var workloads = map[string]gpumodel.Program{
	"matmul": gpumodel.Matmul, "graphs": gpumodel.Graphs, "training": gpumodel.Training,
	"mixed": {Kernels: 30, Kernel: 700 * time.Microsecond, Uneven: true, Launch: 40 * time.Microsecond},
}

var waiters = map[string]gpumodel.Program{"sync 1 ms": gpumodel.Sync1ms, "sync 10 ms": gpumodel.Sync10ms}

func with(programs, more map[string]gpumodel.Program) map[string]gpumodel.Program {
	all := maps.Clone(programs)
	maps.Copy(all, more)
	return all
}

func sum(speeds []float64) (total float64) {
	for _, speed := range speeds {
		total += speed
	}
	return total
}

var conditions = map[string]gpumodel.Options{
	"H100":            {},
	"parallel calls":  {ParallelCalls: true},
	"no read pointer": {NoReadPointer: true},
	"late reports":    {ReportDelay: 2 * ms},
	"lost rings":      {LostRings: 0.2},
}

func underAllConditions(t *testing.T, name string, test func(*testing.T, gpumodel.Options)) {
	t.Helper()
	for condition, options := range conditions {
		options.Seed = *seed
		t.Run(name+"/"+condition, func(t *testing.T) {
			t.Parallel()
			test(t, options)
		})
	}
}

// slack widens a tolerance for cards with no read pointer, where probes cost some time, and for late reports.
func slack(options gpumodel.Options) float64 {
	switch {
	case options.NoReadPointer:
		return 1
	case options.ReportDelay > 0:
		return 0.25
	default:
		return 0
	}
}

func expectNear(t *testing.T, got, want []float64, tolerance float64) {
	t.Helper()
	t.Logf("%.1f", got)
	if !cmp.Equal(want, got, cmpopts.EquateApprox(0, tolerance)) {
		t.Errorf("got %.1f, want within %v of %.1f", got, tolerance, want)
	}
}

func expectAtLeast(t *testing.T, what string, got, least float64) {
	t.Helper()
	t.Logf("%s: %.1f", what, got)
	if got < least {
		t.Errorf("%s is %.2f, want at least %.2f", what, got, least)
	}
}

func expectAtMost(t *testing.T, what string, got, most float64) {
	t.Helper()
	t.Logf("%s: %.1f", what, got)
	if got > most {
		t.Errorf("%s is %.2f, want at most %.2f", what, got, most)
	}
}

func shares(specs jobs) (shares []float64) {
	for _, spec := range specs {
		shares = append(shares, float64(spec.Share))
	}
	return shares
}

func TestBusyJobsGetTheirShares(t *testing.T) {
	for _, split := range [][]int{{75, 25}, {25, 75}, {90, 10}, {99, 1}, {50, 30, 20}} {
		for name, workload := range workloads {
			for first, program := range with(waiters, map[string]gpumodel.Program{name: workload}) {
				specs := jobs{job(split[0], program)}
				for _, share := range split[1:] {
					specs = append(specs, job(share, workload))
				}
				underAllConditions(t, fmt.Sprint(split, first, " beside ", name), func(t *testing.T, options gpumodel.Options) {
					expectNear(t, gpumodel.Speeds(options, span, specs...), shares(specs), 1+slack(options))
				})
			}
		}
	}
}

func TestMoreProcessesWinNothing(t *testing.T) {
	for name, workload := range workloads {
		specs := jobs{job(75, workload), {Share: 25, Program: workload, Processes: 4}}
		underAllConditions(t, name, func(t *testing.T, options gpumodel.Options) {
			expectNear(t, gpumodel.Speeds(options, span, specs...), shares(specs), 2+slack(options))
			expectAtLeast(t, "the least served of the four", gpumodel.Simulate(options, span, specs...).Jobs[1].Starved, 3)
		})
	}
}

func TestLongKernelsWinNothing(t *testing.T) {
	for _, kernel := range []time.Duration{2 * ms, 3 * ms, 5 * ms, 20 * ms, 100 * ms, time.Second, time.Hour} {
		for name, workload := range workloads {
			specs := jobs{job(25, gpumodel.Program{Kernels: 1, Kernel: kernel}), job(75, workload)}
			underAllConditions(t, fmt.Sprint(kernel, " beside ", name), func(t *testing.T, options gpumodel.Options) {
				expectNear(t, gpumodel.Speeds(options, span, specs...), shares(specs), 3)
			})
		}
	}
}

func TestKernelThatBeganAloneIsFound(t *testing.T) {
	m := gpumodel.New(h100())
	m.Add(job(25, gpumodel.Program{Kernels: 1, Kernel: time.Hour}))
	m.Run(time.Minute)
	m.Add(busy(75))
	m.Run(time.Second)
	expectNear(t, m.Measure(span).Times(), []float64{25, 75}, 3)
}

func TestLittleIsWasted(t *testing.T) {
	for workload, program := range workloads {
		for name, test := range map[string]struct {
			jobs  jobs
			least float64
		}{
			"two jobs":       {jobs{job(75, program), job(25, program)}, 99},
			"two equal jobs": {jobs{job(50, program), job(50, program)}, 99},
			"five jobs":      {slices.Repeat(jobs{job(20, program)}, 5), 98},
			"a lone job":     {jobs{job(10, program)}, 99.5},
		} {
			t.Run(name+" of "+workload, func(t *testing.T) {
				expectAtLeast(t, "the total speed", sum(gpumodel.Speeds(h100(), span, test.jobs...)), test.least)
			})
		}
		t.Run("half idle beside "+workload, func(t *testing.T) {
			expectAtLeast(t, "the card's use", gpumodel.Simulate(h100(), span, job(75, gpumodel.HalfIdle), job(25, program)).Used, 95)
		})
	}
}

func TestCapsHold(t *testing.T) {
	tried := with(workloads, map[string]gpumodel.Program{"long kernels": gpumodel.LongKernels})
	for _, limit := range []int{10, 25, 50} {
		for name, program := range tried {
			capped := gpumodel.Spec{Share: limit, Limit: limit, Program: program}
			for company, specs := range map[string]jobs{"alone": {capped}, "beside a busy job": {capped, busy(100 - limit)}} {
				underAllConditions(t, fmt.Sprint(limit, " ", name, " ", company), func(t *testing.T, options gpumodel.Options) {
					got := gpumodel.Simulate(options, span, specs...).Jobs[0]
					expectNear(t, []float64{got.Time}, []float64{float64(limit)}, 1+slack(options))
					expectAtMost(t, "the longest pause in ms", float64(got.LongestPause)/float64(ms), 100)
				})
			}
		}
	}
}

func TestRanksTakeTheirTurnsTogether(t *testing.T) {
	ranks := gpumodel.Spec{Share: 70, Program: gpumodel.Sync1ms, Cards: []int{0, 1}}
	on := func(card, share int) gpumodel.Spec {
		return gpumodel.Spec{Share: share, Program: gpumodel.Matmul, Cards: []int{card}}
	}
	for name, neighbours := range map[string]jobs{
		"one neighbour on each card":   {on(0, 30), on(1, 30)},
		"more neighbours on one card":  {on(0, 30), on(1, 10), on(1, 10), on(1, 10)},
		"a smaller neighbour on one":   {on(0, 10), on(1, 30)},
		"a neighbour on one card only": {on(1, 30)},
	} {
		underAllConditions(t, name, func(t *testing.T, options gpumodel.Options) {
			m := gpumodel.New(options)
			m.Add(ranks)
			for _, neighbour := range neighbours { // Arriving apart puts the cards out of step.
				m.Run(337 * ms)
				m.Add(neighbour)
			}
			m.Run(3 * time.Second)
			got := m.Measure(span).Times()
			alone := gpumodel.Simulate(options, time.Second, ranks).Used
			expectNear(t, []float64{100 * got[0] / alone}, []float64{70}, 3)
			for i, neighbour := range neighbours {
				expectAtLeast(t, "a neighbour's time", got[i+1], float64(neighbour.Share-1))
			}
		})
	}
}

func TestChangesTakeEffectQuickly(t *testing.T) {
	for name, workload := range workloads {
		t.Run(name, func(t *testing.T) {
			m := gpumodel.New(h100())
			first := m.Add(job(10, workload))
			m.Run(5 * time.Second)
			for _, limit := range []int{50, 10, 100} {
				first.SetLimit(limit)
				m.Run(200 * ms)
				expectNear(t, m.Measure(2*time.Second).Times(), []float64{float64(limit)}, 1.5)
			}
			m.Add(job(90, workload))
			expectAtLeast(t, "the first job's time paused within 100 ms", m.Measure(100 * ms).Jobs[0].Throttled, 1)
			expectAtLeast(t, "the newcomer's time from 100 ms on", m.Measure(100 * ms).Jobs[1].Time, 85)
		})
	}
}

func TestLatencyCriticalIsServedFirst(t *testing.T) {
	for kind, program := range map[string]gpumodel.Program{"eager": gpumodel.Inference, "graph": gpumodel.GraphInference} {
		server := gpumodel.Spec{Share: 25, Program: program, LatencyCritical: true}
		alone := gpumodel.Simulate(h100(), span, server).Jobs[0].P99
		for name, test := range map[string]struct {
			jobs jobs
			most float64
		}{
			"one trainer":  {jobs{server, job(75, gpumodel.Training)}, 5},
			"two trainers": {jobs{server, job(50, gpumodel.Training), job(25, gpumodel.Training)}, 10},
		} {
			underAllConditions(t, kind+" beside "+name, func(t *testing.T, options gpumodel.Options) {
				got := gpumodel.Simulate(options, time.Minute, test.jobs...)
				served := got.Jobs[0]
				expectAtMost(t, "the rise in p99, in percent", 100*float64(served.P99-alone)/float64(alone), test.most)
				expectAtLeast(t, "training's part of what is left", 100*(got.Used-served.Time)/(100-served.Time), 90)
				expectAtMost(t, "clashes of tiny slices", float64(got.TinyClashes), 0)
			})
		}
	}
}

func TestLatencyCriticalTakesNoMoreThanItsShare(t *testing.T) {
	for name, program := range with(workloads, waiters) {
		specs := jobs{{Share: 25, Program: program, LatencyCritical: true}, busy(75)}
		underAllConditions(t, name, func(t *testing.T, options gpumodel.Options) {
			expectNear(t, gpumodel.Speeds(options, span, specs...), shares(specs), 1+slack(options))
		})
	}
}
