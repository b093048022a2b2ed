package gpumodel_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"gpushare.io/gpushare/test/gpumodel"
)

// Every expected figure in this file was measured on an H100 80 GB with driver 580.178.04, unless
// it says otherwise.

type jobs = []gpumodel.Spec

func job(share int, program gpumodel.Program) gpumodel.Spec {
	return gpumodel.Spec{Share: share, Program: program}
}

func busy(share int) gpumodel.Spec { return job(share, gpumodel.Matmul) }

func expectSpeeds(t *testing.T, controller gpumodel.Controller, specs jobs, want []float64, tolerance float64) {
	t.Helper()
	got := gpumodel.Speeds(gpumodel.Options{Controller: controller}, 4*time.Second, specs...)
	t.Logf("model %.1f, hardware %.1f", got, want)
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, tolerance)); diff != "" {
		t.Errorf("speeds differ by more than %v points (-hardware +model):\n%s", tolerance, diff)
	}
}

func TestSharesMatchHardware(t *testing.T) {
	mechanisms := []struct {
		name string
		new  func() gpumodel.Controller
	}{{"plain", plain}, {"slices", slicesInProportion}, {"windows", fixedWindows}, {"turns", turns}}
	tests := map[string]struct {
		jobs      jobs
		want      [4][]float64 // By mechanism.
		tolerance float64
	}{
		"both are busy": {
			jobs{busy(75), busy(25)},
			[4][]float64{{46.4, 46.4}, {73.5, 24.3}, {74.7, 24.7}, {74.1, 25.0}}, 1,
		},
		"the larger synchronises every 1 ms": {
			jobs{job(75, gpumodel.Sync1ms), busy(25)},
			[4][]float64{{29.8, 63.7}, {15.7, 81.0}, {74.1, 25.1}, {73.8, 25.0}}, 3.2,
		},
		"the larger synchronises every 10 ms": {
			jobs{job(75, gpumodel.Sync10ms), busy(25)},
			[4][]float64{nil, {65.0, 32.9}, {74.4, 24.7}, {74.3, 25.0}}, 1.5,
		},
		"the larger trains": {
			jobs{job(75, gpumodel.Training), busy(25)},
			[4][]float64{nil, {72.9, 25.1}, {75.0, 24.9}, {73.3, 24.6}}, 3,
		},
		"the smaller has four processes": {
			jobs{busy(75), {Share: 25, Program: gpumodel.Matmul, Processes: 4}},
			[4][]float64{nil, {72.7, 22.6}, {74.1, 22.4}, {71.7, 23.7}}, 3,
		},
		"three jobs differ": {
			jobs{busy(50), job(30, gpumodel.Graphs), job(20, gpumodel.Sync1ms)},
			[4][]float64{nil, {57.4, 34.2, 5.6}, {49.6, 29.3, 19.0}, {49.5, 29.7, 18.7}}, 1.2,
		},
		"one has nearly all": {jobs{busy(99), busy(1)}, [4][]float64{3: {98.6, 0.6}}, 0.8},
		"five are equal": {
			jobs{busy(20), busy(20), busy(20), busy(20), busy(20)},
			[4][]float64{3: {19.5, 19.5, 19.5, 19.5, 19.5}}, 0.5,
		},
		"long kernels go unseen": {jobs{job(25, gpumodel.LongKernels), busy(75)}, [4][]float64{3: {46, 47}}, 2},
	}
	for name, test := range tests {
		for i, mechanism := range mechanisms {
			if test.want[i] != nil {
				t.Run(name+"/"+mechanism.name, func(t *testing.T) {
					expectSpeeds(t, mechanism.new(), test.jobs, test.want[i], test.tolerance)
				})
			}
		}
	}
}

func TestIdleTimeMatchesHardware(t *testing.T) {
	specs := jobs{job(75, gpumodel.HalfIdle), busy(25)}
	expectSpeeds(t, turns(), specs, []float64{83, 48}, 4)
	expectSpeeds(t, &virtualTime{}, specs, []float64{95, 43}, 4)
}

func TestShortSlicesWasteTheCard(t *testing.T) {
	for _, test := range []struct{ microseconds, total, tolerance float64 }{
		{2048, 93, 1}, {1000, 84, 1}, {500, 66, 6}, {200, 35, 4}, {20, 0, 0},
	} {
		each := test.total / 2
		slice := everySlice(time.Duration(test.microseconds) * time.Microsecond)
		expectSpeeds(t, slice, jobs{busy(50), busy(50)}, []float64{each, each}, test.tolerance/2)
	}
}

func TestLatencyMatchesHardware(t *testing.T) {
	server := gpumodel.Spec{Share: 25, Program: gpumodel.Inference, LatencyCritical: true}
	if alone := gpumodel.Simulate(gpumodel.Options{}, 10*time.Second, server).Jobs[0].P99; alone != 4140*time.Microsecond {
		t.Errorf("p99 alone is %v, want 4.14 ms", alone)
	}
	for _, test := range []struct{ serverSlice, trainerSlice, p99, tolerance time.Duration }{
		{0, 0, 8950 * time.Microsecond, 500 * time.Microsecond},
		{50 * ms, ms, 5290 * time.Microsecond, 50 * time.Microsecond},
		{50 * ms, 200 * time.Microsecond, 4550 * time.Microsecond, 50 * time.Microsecond},
		{50 * ms, 20 * time.Microsecond, 4375 * time.Microsecond, 30 * time.Microsecond},
	} {
		controller := slices(func(job *gpumodel.Job) time.Duration {
			if job.LatencyCritical {
				return test.serverSlice
			}
			return test.trainerSlice
		})
		got := gpumodel.Simulate(gpumodel.Options{Controller: controller}, 20*time.Second, server, busy(75))
		p99 := got.Jobs[0].P99
		t.Logf("trainer's slice %v: p99 is %v on the model and %v on hardware; training keeps %.1f",
			test.trainerSlice, p99, test.p99, got.Jobs[1].Time)
		if (p99 - test.p99).Abs() > test.tolerance {
			t.Errorf("with a trainer's slice of %v, p99 is %v, want %v", test.trainerSlice, p99, test.p99)
		}
	}
}

// Others measured 35 and 69.8, with NCCL on two L40S cards.
func TestRanksNeedTheirTurnsTogether(t *testing.T) {
	specs := jobs{
		{Share: 70, Program: gpumodel.Sync1ms, Cards: []int{0, 1}},
		{Share: 30, Program: gpumodel.Matmul, Cards: []int{0}},
		{Share: 30, Program: gpumodel.Matmul, Cards: []int{1}},
	}
	expectSpeeds(t, windows{offset: 50 * ms}, specs, []float64{35, 30, 30}, 7)
	expectSpeeds(t, windows{}, specs, []float64{69.8, 30, 30}, 1.5)
}
