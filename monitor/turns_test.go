package monitor

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"gpushare.io/gpushare/deviceplugin/book"
	"gpushare.io/gpushare/gpu"
	"gpushare.io/gpushare/isolation/governor"
	"gpushare.io/gpushare/test/must"
)

func TestComputeIsSplitAsTheTurnsWere(t *testing.T) {
	const ms = time.Millisecond
	large, small := runningOn(t, "a", "large"), runningOn(t, "a", "small")
	turns := map[string][]governor.Usage{}
	start := time.Now()
	card := cardSampler{uuid: "a", last: Sample{Time: start}, Sampler: &Sampler{
		Containers: func() []book.Container { return []book.Container{large, small} },
		Turns:      func(c book.Container) []governor.Usage { return turns[c.Pod] },
		// Under pauses the driver misjudges the containers. The third process is the host's.
		Driver:   steadyCards{"a": {Busy: 0.9, Processes: []gpu.Process{{PID: 1, Busy: 0.3}, {PID: 2, Busy: 0.4}, {PID: 3, Busy: 0.1}}}},
		ProcRoot: procWith(t, map[int]string{1: "0::/large.scope", 2: "0::/small.scope", 3: "0::/display.service"}),
	}}
	expect := func(second int, want ...float64) {
		t.Helper()
		must.Succeed(t, card.sample(start.Add(time.Duration(second)*time.Second)))
		l, s := card.last.Containers[large.Name], card.last.Containers[small.Name]
		got := []float64{l.BusySeconds, s.BusySeconds, l.ThrottledSeconds, s.ThrottledSeconds}
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
			t.Errorf("compute and throttled seconds after %d s (-want +got):\n%s", second, diff)
		}
	}

	turns["large"] = []governor.Usage{{Compute: 750 * ms, Throttled: 250 * ms}}
	turns["small"] = []governor.Usage{{Compute: 250 * ms, Throttled: 750 * ms}}
	expect(1, 0.6, 0.2, 0.25, 0.75)
	// The governor sees no work, as during one very long kernel.
	expect(2, 0.9, 0.6, 0.25, 0.75)
	// A container that has restarted counts on from where it was.
	small.Process.ID = "again"
	turns["small"] = []governor.Usage{{Compute: 100 * ms, Throttled: 50 * ms}}
	expect(3, 0.9, 1.4, 0.25, 0.8)
}
