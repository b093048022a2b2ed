package policy_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/gpumodel"
)

func TestUntrueReportsLeaveNeighboursTheirShares(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	tests := map[string]struct {
		program gpumodel.Program
		lie     func(*isolation.CardReport)
		least   float64
	}{
		"busy while idle":      {gpumodel.Inference, func(r *isolation.CardReport) { r.Busy = true }, 74},
		"paused while running": {gpumodel.Matmul, func(r *isolation.CardReport) { r.Paused = true }, 74},
		"never paused":         {gpumodel.Matmul, func(r *isolation.CardReport) { r.Paused = false }, 74},
		"hundreds of contexts": {gpumodel.Matmul, func(r *isolation.CardReport) { r.Contexts = 255 }, 74},
		"a tiny slice":         {gpumodel.Matmul, func(r *isolation.CardReport) { r.Tiny = true }, 74},
		// A job whose work never shows is never paused, so the card is as it would be without us.
		"idle while busy": {gpumodel.Matmul, func(r *isolation.CardReport) { *r = isolation.CardReport{} }, 46},
		"noise": {gpumodel.Matmul, func(r *isolation.CardReport) {
			*r = isolation.CardReport{Contexts: 1, Busy: random.IntN(2) == 0, Paused: random.IntN(2) == 0, Bursts: uint8(random.Uint32()), Revealed: uint8(random.Uint32())}
		}, 46},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			got := gpumodel.Simulate(h100(), span, busy(75), gpumodel.Spec{Share: 25, Program: test.program, Lie: test.lie})
			expectAtLeast(t, "the honest job's time", got.Jobs[0].Time, test.least)
		})
	}
}

func TestFalseClaimOnTheTinySliceStallsNobody(t *testing.T) {
	got := gpumodel.Simulate(h100(), time.Minute,
		gpumodel.Spec{Share: 25, Program: gpumodel.Inference, LatencyCritical: true},
		busy(50),
		gpumodel.Spec{Share: 25, Program: gpumodel.Matmul, Lie: func(r *isolation.CardReport) { r.Tiny = true }})
	expectAtLeast(t, "the honest trainer's time", got.Jobs[1].Time, 50)
	expectAtMost(t, "the server's p99 in ms", float64(got.Jobs[0].P99)/float64(ms), 5.45)
}

func TestStoppedShimDoesNotKeepTheCard(t *testing.T) {
	for offset := time.Duration(0); offset < 100*ms; offset += 10 * ms {
		m := gpumodel.New(h100())
		m.Add(busy(25))
		stopped := m.Add(busy(75))
		m.Run(time.Second + offset)
		stopped.StopShims(2 * time.Second)
		m.Run(100 * ms)
		expectAtLeast(t, "the card's use", m.Measure(1900*ms).Used, 92)
		m.Run(time.Second)
		expectNear(t, m.Measure(span).Times(), []float64{25, 75}, 1)
	}
}

func TestShimsStarvedOfCPUWinNothing(t *testing.T) {
	m := gpumodel.New(h100())
	m.Add(busy(75))
	starved := m.Add(busy(25))
	const periods = 60
	honest := 0.0
	for range periods {
		starved.StopShims(50 * ms)
		honest += m.Measure(100 * ms).Jobs[0].Time / periods
	}
	expectAtLeast(t, "the neighbour's time", honest, 72)
}

func TestOrdersLapseWhenTheAgentDies(t *testing.T) {
	server := gpumodel.Spec{Share: 20, Program: gpumodel.Inference, LatencyCritical: true}
	for offset := time.Duration(0); offset < 100*ms; offset += 10 * ms {
		m := gpumodel.New(h100())
		m.Add(busy(60))
		m.Add(busy(20))
		last := m.Add(server)
		m.Run(time.Second + offset)
		m.KillAgent()
		last.Finish()
		m.Run(isolation.Lease + 100*ms)
		got := m.Measure(time.Second)
		expectNear(t, got.Times(), []float64{46.2, 46.2, 0}, 0.5)
		expectAtMost(t, "clashes of tiny slices", float64(got.TinyClashes), 0)
	}
}

func TestCapsHoldWhenTheAgentDies(t *testing.T) {
	for name, spec := range map[string]gpumodel.Spec{
		"matmul":          {Program: gpumodel.Matmul},
		"four processes":  {Program: gpumodel.Matmul, Processes: 4},
		"one long kernel": {Program: gpumodel.Program{Kernels: 1, Kernel: time.Hour}},
	} {
		spec.Share, spec.Limit = 25, 25
		underAllConditions(t, name, func(t *testing.T, options gpumodel.Options) {
			m := gpumodel.New(options)
			m.Add(spec)
			m.Run(2 * time.Second)
			m.KillAgent()
			m.Run(time.Second)
			got := m.Measure(span).Jobs[0]
			expectNear(t, []float64{got.Time}, []float64{25}, 2)
			expectAtMost(t, "the longest pause in ms", float64(got.LongestPause)/float64(ms), 100)
		})
	}
}
