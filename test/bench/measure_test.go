//go:build e2e

// Package bench measures gpushare through the interfaces that its users and Kubernetes call. Each benchmark starts
// what it needs, and reports its figures beside the same work done without gpushare.
package bench

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"gpushare.io/gpushare/test/must"
)

func median[Value cmp.Ordered](values []Value) Value { return percentile(values, 50) }

func percentile[Value cmp.Ordered](values []Value, percent int) Value {
	return slices.Sorted(slices.Values(values))[len(values)*percent/100]
}

func reportTime(b *testing.B, d time.Duration, suffix string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(d.Seconds()*1000, "ms"+suffix)
}

// timeEach returns how long each of that many calls took.
func timeEach(b *testing.B, calls int, call func() error) []time.Duration {
	b.Helper()
	times := make([]time.Duration, calls)
	for i := range times {
		start := time.Now()
		must.Succeed(b, call())
		times[i] = time.Since(start)
	}
	return times
}

// compare reports, on a line of its own, the medians of a call and of its baseline, which take turns.
func compare(b *testing.B, name string, calls int, call, baseline func() error) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		var ours, theirs []time.Duration
		for range calls {
			ours, theirs = append(ours, timeEach(b, 1, call)...), append(theirs, timeEach(b, 1, baseline)...)
		}
		reportTime(b, median(ours), "")
		reportTime(b, median(theirs), "-baseline")
	})
}

func inParallel(b *testing.B, count int, do func(int) error) {
	b.Helper()
	must.Succeed(b, atOnce(16, count, do))
}

func atOnce(limit, count int, do func(int) error) error {
	var group errgroup.Group
	group.SetLimit(limit)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
