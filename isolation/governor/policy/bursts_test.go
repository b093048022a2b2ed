package policy_test

import (
	"fmt"
	"testing"
	"time"

	"gpushare.io/gpushare/test/gpumodel"
)

// Queue pointers show the launch of a single kernel, and nothing of its length.

func singleKernels(kernel, gap time.Duration) gpumodel.Program {
	return gpumodel.Program{Kernels: 1, Kernel: kernel, Think: gap}
}

// forEachRhythm tries even kernels and gaps, and random ones with the same means.
func forEachRhythm(t *testing.T, test func(t *testing.T, program gpumodel.Program, demand float64)) {
	t.Helper()
	for _, kernel := range []int{1, 2, 3, 6, 10, 30, 100} {
		for _, gap := range []int{0, 2, 5, 8, 15, 30, 100} {
			for _, random := range []bool{false, true} {
				program := singleKernels(time.Duration(kernel)*ms, time.Duration(gap)*ms)
				program.Uneven, program.Requests = random, random
				t.Run(fmt.Sprintf("%d ms, gaps of %d, random %t", kernel, gap, random), func(t *testing.T) {
					t.Parallel()
					test(t, program, 100*float64(kernel)/float64(kernel+gap))
				})
			}
		}
	}
}

func TestSingleKernelsLeaveNeighboursTheirShares(t *testing.T) {
	forEachRhythm(t, func(t *testing.T, program gpumodel.Program, _ float64) {
		for _, spec := range []gpumodel.Spec{{Share: 10}, {Share: 25}, {Share: 25, LatencyCritical: true}} {
			spec.Program = program
			got := gpumodel.Simulate(h100(), 3*span, spec, busy(100-spec.Share))
			expectAtLeast(t, fmt.Sprint("the time of a neighbour with ", 100-spec.Share), got.Jobs[1].Time, float64(100-spec.Share-3))
		}
	})
}

func TestSingleKernelsKeepToTheirCap(t *testing.T) {
	forEachRhythm(t, func(t *testing.T, program gpumodel.Program, demand float64) {
		got := gpumodel.Simulate(h100(), 5*span, gpumodel.Spec{Share: 25, Limit: 25, Program: program}).Jobs[0]
		expectAtMost(t, "its time", got.Time, 28) // Only a sample of its kernels is timed.
		expectAtLeast(t, "its speed", 100*got.Time/demand, 22)
		expectAtMost(t, "its shim's time in the driver", got.InDriver, 3)
		if demand < 15 {
			expectAtMost(t, "its time throttled", got.Throttled, 3)
		}
	})
}

func TestServerWithinItsShareStaysFirst(t *testing.T) {
	for name, program := range map[string]gpumodel.Program{
		"short requests at a steady rate": singleKernels(ms, 6*ms),
		"rare requests":                   {Kernels: 1, Kernel: 4 * ms, Think: 500 * ms, Requests: true},
		"long requests":                   {Kernels: 1, Kernel: 15 * ms, Think: 150 * ms, Requests: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := gpumodel.Spec{Share: 25, Program: program, LatencyCritical: true}
			m := gpumodel.New(h100())
			m.Add(server)
			m.Add(busy(75))
			m.Run(20 * time.Second)
			p99 := m.Measure(5 * time.Minute).Jobs[0].P99
			expectAtMost(t, "the delay at p99, in ms", float64(p99-program.Kernel)/float64(ms), 0.35)
		})
	}
}

func TestCapFollowsAChangeOfWork(t *testing.T) {
	m := gpumodel.New(h100())
	capped := m.Add(gpumodel.Spec{Share: 25, Limit: 25, Program: gpumodel.Matmul})
	m.Run(span)
	capped.Program = singleKernels(10*ms, 10*ms)
	m.Run(3 * time.Second)
	expectNear(t, m.Measure(3*time.Second).Times(), []float64{25}, 4)
}

func TestChargesFollowAChangeOfWork(t *testing.T) {
	for name, kernel := range map[string]time.Duration{"longer requests": 20 * ms, "requests just short of its slice": 45 * ms, "a kernel that never ends": time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := gpumodel.New(h100())
			server := m.Add(gpumodel.Spec{Share: 25, Program: gpumodel.GraphInference, LatencyCritical: true})
			m.Add(busy(75))
			m.Run(span)
			server.Program.Kernel = kernel
			m.Run(3 * time.Second)
			expectAtLeast(t, "the neighbour's time", m.Measure(span).Jobs[1].Time, 72)
		})
	}
	t.Run("shorter requests", func(t *testing.T) {
		t.Parallel()
		m := gpumodel.New(h100())
		server := m.Add(gpumodel.Spec{Share: 25, Program: gpumodel.LongKernels, LatencyCritical: true})
		m.Add(busy(75))
		m.Run(span)
		server.Program = gpumodel.GraphInference
		m.Run(10 * time.Second)
		expectAtMost(t, "the server's time throttled", m.Measure(span).Jobs[0].Throttled, 1)
	})
}

func TestSingleKernelsWithinTheirShareAreSeldomPaused(t *testing.T) {
	for name, program := range map[string]gpumodel.Program{"random": gpumodel.GraphInference, "steady": singleKernels(3*ms, 15*ms)} {
		t.Run(name, func(t *testing.T) {
			got := gpumodel.Simulate(h100(), time.Minute, job(25, program), busy(75)).Jobs[0]
			expectAtMost(t, "its time throttled", got.Throttled, 5)
			expectNear(t, []float64{got.Compute}, []float64{got.Time}, 7)
		})
	}
}

func TestCapsHoldWhereTimingIsHard(t *testing.T) {
	for name, test := range map[string]struct {
		options gpumodel.Options
		spec    gpumodel.Spec
	}{
		"two processes":             {h100(), gpumodel.Spec{Program: singleKernels(10*ms, 10*ms), Processes: 2}},
		"four processes":            {h100(), gpumodel.Spec{Program: singleKernels(10*ms, 10*ms), Processes: 4}},
		"four servers":              {h100(), gpumodel.Spec{Program: gpumodel.GraphInference, Processes: 4}},
		"slow pauses":               {gpumodel.Options{SlowPauses: ms}, gpumodel.Spec{Program: singleKernels(10*ms, 10*ms)}},
		"no answers, short kernels": {gpumodel.Options{FirstRelease: true}, gpumodel.Spec{Program: singleKernels(3*ms, 0)}},
		"no answers, long kernels":  {gpumodel.Options{FirstRelease: true}, gpumodel.Spec{Program: gpumodel.LongKernels}},
	} {
		t.Run(name, func(t *testing.T) {
			test.spec.Share, test.spec.Limit = 25, 25
			expectNear(t, gpumodel.Simulate(test.options, 5*span, test.spec).Times(), []float64{25}, 6)
		})
	}
}

func TestServerThatGivesFirstReleaseIsStillServedFirst(t *testing.T) {
	options := gpumodel.Options{FirstRelease: true}
	server := gpumodel.Spec{Share: 25, Program: gpumodel.GraphInference, LatencyCritical: true}
	got := gpumodel.Simulate(options, time.Minute, server, busy(75))
	expectAtMost(t, "p99 in ms", float64(got.Jobs[0].P99)/float64(ms), 4.5)

	server.Program = singleKernels(10*ms, 0)
	expectNear(t, gpumodel.Simulate(options, 2*span, server, busy(75)).Times(), []float64{25, 75}, 3)
}
