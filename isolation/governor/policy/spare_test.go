package policy_test

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/isolation/governor/policy"
	"gpushare.io/gpushare/test/gpumodel"
)

func TestSpareTime(t *testing.T) {
	weighted := func(share int, group string, weight float64) gpumodel.Spec {
		return gpumodel.Spec{Share: share, Program: gpumodel.Matmul, Group: group, Weight: weight}
	}
	capped := func(share, limit int) gpumodel.Spec {
		return gpumodel.Spec{Share: share, Limit: limit, Program: gpumodel.Matmul}
	}
	tests := map[string]struct {
		jobs jobs
		want []float64
	}{
		"it goes by share":                       {jobs{busy(30), busy(10)}, []float64{75, 25}},
		"what a cap leaves goes to the others":   {jobs{capped(30, 40), busy(10), busy(10)}, []float64{40, 30, 30}},
		"a cap below the share holds":            {jobs{capped(60, 20), busy(10)}, []float64{20, 80}},
		"it is unused if every job is capped":    {jobs{capped(10, 20), capped(10, 30)}, []float64{20, 30}},
		"an overbooked card still goes by share": {jobs{busy(90), busy(60)}, []float64{60, 40}},
		"a weight moves it":                      {jobs{weighted(20, "a", 1), weighted(20, "a", 0.25)}, []float64{68, 32}},
		"the least weight keeps its share":       {jobs{weighted(20, "a", 1), weighted(20, "a", policy.MinWeight)}, []float64{80, 20}},
		"a weight does nothing on a full card":   {jobs{weighted(50, "a", policy.MaxWeight), weighted(50, "a", 1)}, []float64{50, 50}},
		"a weight takes nothing outside its group": {
			jobs{weighted(10, "a", policy.MaxWeight), weighted(10, "a", 1), weighted(20, "b", policy.MinWeight)}, []float64{40, 10, 50},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			expectNear(t, gpumodel.Simulate(h100(), span, test.jobs...).Times(), test.want, 1)
		})
	}
}

func TestWeightsOutOfRangeAreRefused(t *testing.T) {
	job := new(policy.Policy).Add(isolation.Grant{})
	for _, weight := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		if job.SetWeight("a", weight) == nil {
			t.Errorf("weight %v was accepted", weight)
		}
	}
}

func TestShortRequestsPauseNobody(t *testing.T) {
	got := gpumodel.Simulate(h100(), time.Minute, job(40, gpumodel.Inference), busy(60))
	expectAtMost(t, "the server's time throttled", got.Jobs[0].Throttled, 0.5)
	expectAtMost(t, "the trainer's time throttled", got.Jobs[1].Throttled, 5)
}

func TestMetricsMatchWhatRan(t *testing.T) {
	for name, specs := range map[string]jobs{
		"busy jobs":        {busy(50), job(30, gpumodel.Graphs), job(20, gpumodel.Sync1ms)},
		"a cap":            {{Share: 25, Limit: 25, Program: gpumodel.Matmul}},
		"long kernels":     {job(25, gpumodel.LongKernels), busy(75)},
		"a half-idle job":  {job(75, gpumodel.HalfIdle), busy(25)},
		"latency-critical": {{Share: 25, Program: gpumodel.Inference, LatencyCritical: true}, busy(75)},
	} {
		t.Run(name, func(t *testing.T) {
			got := gpumodel.Simulate(h100(), span, specs...)
			var compute []float64
			total := 0.0
			for i, job := range got.Jobs {
				compute = append(compute, job.Compute)
				total += job.Compute
				if specs[i].Program == gpumodel.Matmul && len(specs) != 2 {
					expectNear(t, []float64{job.Throttled}, []float64{100 - job.Time}, 1)
				}
			}
			expectNear(t, compute, got.Times(), 2.5)
			expectAtMost(t, "the jobs' compute in all", total, 100.1)
		})
	}
}

func TestGovernorSleepsUnlessContended(t *testing.T) {
	m := gpumodel.New(h100())
	first, second := m.Add(busy(10)), m.Add(busy(10))
	m.Run(time.Second)
	contended := m.Measure(span)
	expectAtMost(t, "steps a second, contended", contended.Steps, 200)
	expectAtMost(t, "a shim's time in the driver, contended", contended.Jobs[0].InDriver, 1.5)
	first.Finish()
	m.Run(5 * time.Second)
	lone := m.Measure(span)
	expectAtMost(t, "steps a second beside an idle neighbour", lone.Steps, 2)
	expectAtMost(t, "the shims' time in the driver", lone.Jobs[0].InDriver+lone.Jobs[1].InDriver, 0)
	second.Finish()
	m.Run(5 * time.Second)
	expectAtMost(t, "steps a second on an idle card", m.Measure(span).Steps, 0)
}

func randomCard(t *rapid.T) jobs {
	microseconds := func(label string, least, most int) time.Duration {
		return time.Duration(rapid.IntRange(least, most).Draw(t, label)) * time.Microsecond
	}
	specs := jobs{busy(rapid.IntRange(1, 14).Draw(t, "share") * 5)}
	neighbours := rapid.IntRange(1, 3).Draw(t, "neighbours")
	for range neighbours {
		most := (100 - specs[0].Share) / neighbours
		specs = append(specs, gpumodel.Spec{
			Share:           most - rapid.IntRange(0, most-1).Draw(t, "unbooked"),
			Limit:           rapid.SampledFrom([]int{0, 0, 15, 60}).Draw(t, "limit"),
			LatencyCritical: rapid.IntRange(0, 3).Draw(t, "kind") == 3,
			Program: gpumodel.Program{
				Kernels:  rapid.IntRange(10, 60).Draw(t, "kernels"),
				Kernel:   microseconds("kernel", 200, 1200),
				Think:    microseconds("think", 0, 60) * 1000,
				Requests: rapid.Bool().Draw(t, "requests"),
			},
		})
	}
	return specs
}

func TestSharesHoldAmongRandomNeighbours(t *testing.T) {
	for seed := range 100 {
		specs := rapid.Custom(randomCard).Example(seed)
		got := gpumodel.Simulate(h100(), span, specs...)
		if got.Jobs[0].Time < float64(specs[0].Share)-2.5 {
			t.Errorf("the busy job got %.1f among %+v", got.Jobs[0].Time, specs)
		}
		for i, spec := range specs {
			if spec.Limit > 0 && got.Jobs[i].Time > float64(spec.Limit)+2.5 {
				t.Errorf("job %d got %.1f among %+v", i, got.Jobs[i].Time, specs)
			}
		}
		if got.TinyClashes > 0 {
			t.Errorf("two running processes held a tiny slice among %+v", specs)
		}
	}
}
