package simdriver

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"gpushare.io/gpushare/gpu"
	"gpushare.io/gpushare/gpu/simulated"
	"gpushare.io/gpushare/test/must"
)

func TestEachProcessHasItsOwnFigures(t *testing.T) {
	const gib, seen, unseen = 1 << 30, 518 << 20, 8 << 20
	driver := New(t, 2)
	busy, idle, elsewhere := driver.Start(t), driver.Start(t), driver.Start(t)
	elsewhere.Expect("use 1", "ok")
	elsewhere.Expect("alloc 8Gi", "ok")
	busy.Expect("alloc 1Gi", "ok")
	for _, path := range []string{"plain", "managed", "exported", "mapped"} { // Only the first is in its own figure.
		idle.Expect("via "+path, "ok")
		idle.Expect("alloc 2Gi", "ok")
	}
	start := time.Now()
	busy.Expect("busy 100 0.3", "ok")

	got, err := driver.Backend.Usage(driver.UUIDs[0], start)
	must.Succeed(t, err)
	want := gpu.Usage{Memory: 9*gib + 2*(seen+unseen), Busy: 1, Processes: []gpu.Process{
		{PID: busy.PID(), Memory: gib + seen, Busy: 1},
		{PID: idle.PID(), Memory: 2*gib + seen},
	}}
	bothOrNeitherBusy := cmp.Comparer(func(a, b float64) bool { return (a > 0) == (b > 0) })
	if diff := cmp.Diff(want, got, bothOrNeitherBusy); diff != "" {
		t.Errorf("usage (-want +got):\n%s", diff)
	}

	busy.Kill()
	idle.Kill()
	if diff := cmp.Diff(gpu.Usage{}, driver.Usage(t, 0)); diff != "" {
		t.Errorf("usage once they are dead (-want +got):\n%s", diff)
	}
}

func TestFaultsStayOnTheirCard(t *testing.T) {
	driver := New(t, 3)
	broken, hung, healthy := driver.UUIDs[0], driver.UUIDs[1], driver.UUIDs[2]
	must.Succeed(t, simulated.SetCondition(driver.Root, broken, simulated.Broken))
	must.Succeed(t, simulated.SetCondition(driver.Root, hung, simulated.Hung))
	checked := make(chan error, 1)
	go func() { checked <- driver.Backend.Check(hung) }()

	must.Succeed(t, driver.Backend.Check(healthy))
	if driver.Backend.Check(broken) == nil {
		t.Error("a broken card passes its check")
	}
	select {
	case <-checked:
		t.Fatal("a hung card answered")
	case <-time.After(50 * time.Millisecond):
	}
	must.Succeed(t, simulated.SetCondition(driver.Root, hung, simulated.Healthy))
	must.Succeed(t, <-checked)
}

func TestXidsReachAWatcher(t *testing.T) {
	driver := New(t, 2)
	must.Succeed(t, simulated.ReportXid(driver.Root, driver.UUIDs[0], 13)) // Before the watch.
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error)
	var first gpu.Xid
	go func() {
		ended <- driver.Backend.WatchXids(ctx, func(xid gpu.Xid) {
			if ctx.Err() == nil {
				first = xid
			}
			stop()
		})
	}()
	for ctx.Err() == nil {
		must.Succeed(t, simulated.ReportXid(driver.Root, driver.UUIDs[1], 79))
		time.Sleep(50 * time.Millisecond)
	}
	must.Succeed(t, <-ended)
	if want := (gpu.Xid{UUID: driver.UUIDs[1], Code: 79}); first != want {
		t.Errorf("got %+v first, want %+v", first, want)
	}
}
