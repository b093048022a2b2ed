package governor_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/isolation/governor"
	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

// node is a real governor, with real shims in real processes, on simulated cards.
type node struct {
	*governor.Governor
	t      testing.TB
	driver *simdriver.Driver
	// card is where containers start.
	card int
	stop func()
}

type container struct {
	*simdriver.Process
	id    string
	fence *isolation.Fence
}

func newNode(t testing.TB) *node {
	n := &node{t: t, driver: simdriver.New(t, 8)}
	n.startGovernor()
	return n
}

func (n *node) startGovernor() {
	g, err := governor.New(slog.New(slog.NewTextHandler(n.t.Output(), nil)))
	must.Succeed(n.t, err)
	ctx, cancel := context.WithCancel(n.t.Context())
	ended := make(chan error)
	go func() { ended <- g.Run(ctx) }()
	n.Governor, n.stop = g, sync.OnceFunc(func() {
		cancel()
		must.Succeed(n.t, <-ended)
	})
	stop := n.stop
	n.t.Cleanup(func() {
		stop()
		must.Succeed(n.t, g.Close())
	})
}

func (n *node) start(share int, grant isolation.Grant, work string) container {
	grant.Cards = []isolation.CardGrant{{UUID: n.driver.UUIDs[n.card], Share: share, Memory: 1 << 30}}
	dir := n.t.TempDir()
	fence, err := isolation.Create(dir, grant)
	must.Succeed(n.t, err)
	n.t.Cleanup(func() { must.Succeed(n.t, errors.Join(n.Remove(dir), fence.Close())) })
	must.Succeed(n.t, n.Add(dir, fence))
	p := n.driver.Start(n.t, fence.Environ(simdriver.Shim(n.t))...)
	p.Expect("use "+grant.Cards[0].UUID, "ok")
	p.Expect("work "+work, "ok")
	return container{p, dir, fence}
}

func (n *node) busy(share int) container { return n.start(share, isolation.Grant{}, "queued") }

func (n *node) awaitPause(c container) {
	n.t.Helper()
	c.Do("calls")
	simdriver.Await(n.t, "it is paused", func() bool { return strings.Contains(c.Do("calls"), "pause") })
}

// awaitSplit waits for a stretch of time in which the driver gives each container about its part.
func (n *node) awaitSplit(want []float64, containers ...container) {
	n.t.Helper()
	simdriver.Await(n.t, "the card's time is split as it should be", func() bool {
		got := split(800*time.Millisecond, containers...)
		n.t.Logf("%.1f, want %v", got, want)
		for i := range got {
			if got[i] < want[i]-5 || got[i] > want[i]+5 {
				return false
			}
		}
		return true
	})
}

// split is each container's percentage of the card's time, by the driver's own books.
func split(d time.Duration, containers ...container) []float64 {
	start := time.Now()
	percents := make([]float64, len(containers))
	for i, c := range containers {
		percents[i] = -c.Work().Ran.Seconds()
	}
	time.Sleep(d)
	for i, c := range containers {
		percents[i] = 100 * (percents[i] + c.Work().Ran.Seconds()) / time.Since(start).Seconds()
	}
	return percents
}

func TestSharesCapsAndWeights(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	large, small := n.busy(30), n.busy(10)
	n.awaitSplit([]float64{75, 25}, large, small)
	if usage := n.Usage(small.id)[0]; usage.Compute <= 0 || usage.Throttled <= 0 {
		t.Errorf("a container that takes turns has usage %+v", usage)
	}

	must.Succeed(t, errors.Join(n.SetWeight(large.id, "team", 0.001), n.SetWeight(small.id, "team", 1)))
	n.awaitSplit([]float64{30, 70}, large, small)
	must.Succeed(t, small.fence.SetComputeLimit(20))
	n.awaitSplit([]float64{80, 20}, large, small)
}

func TestSharesHoldOnASecondCard(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	alone := n.busy(10)
	n.card = 1
	n.awaitSplit([]float64{30, 70, 100}, n.busy(30), n.busy(70), alone)
}

func TestLongKernelTakesTurns(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.awaitSplit([]float64{25, 75}, n.start(25, isolation.Grant{}, "long"), n.busy(75))
}

func TestCapCountsKernelsThatThePointersHide(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	capped := n.start(25, isolation.Grant{ComputeLimit: 25}, "none")
	simdriver.Await(t, "kernels that would take half the card get a quarter", func() bool {
		start, before := time.Now(), capped.Work().Ran
		capped.Expect("kernels 10 10 1", "ok")
		got := 100 * (capped.Work().Ran - before).Seconds() / time.Since(start).Seconds()
		t.Logf("%.1f", got)
		return got > 20 && got < 30 && n.Usage(capped.id)[0].Throttled > time.Second/2
	})
}

func TestLoneContainerIsLeftAlone(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	lone := n.busy(10)
	simdriver.Await(t, "its work is counted", func() bool { return n.Usage(lone.id)[0].Compute > 300*time.Millisecond })
	lone.Expect("calls", "slice=2048")
}

func TestNeighbourOutlivesAProcessThatFails(t *testing.T) {
	for name, fail := range map[string]func(*testing.T, container){
		"killed": func(_ *testing.T, c container) { c.Kill() },
		"stopped": func(t *testing.T, c container) {
			c.Expect("work none", "ok")
			must.Succeed(t, syscall.Kill(c.PID(), syscall.SIGSTOP))
		},
		"with its ledger cut": func(t *testing.T, c container) {
			c.Kill()
			must.Succeed(t, os.Truncate(filepath.Join(c.id, "ledger"), 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t)
			failing, neighbour := n.busy(90), n.busy(10)
			n.awaitPause(failing)
			fail(t, failing)
			n.awaitSplit([]float64{100}, neighbour)
		})
	}
}

func TestCapOutlivesTheGovernorAndANewOneTakesOver(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	capped, other := n.busy(80), n.busy(20)
	must.Succeed(t, capped.fence.SetComputeLimit(40))
	n.awaitPause(other)
	n.stop()
	// The two now share, by time slices, the 40% in which the first may run.
	n.awaitSplit([]float64{20, 80}, capped, other)

	n.startGovernor()
	must.Succeed(t, errors.Join(n.Add(capped.id, capped.fence), n.Add(other.id, other.fence)))
	n.awaitSplit([]float64{40, 60}, capped, other)
}

func TestTinySliceMovesWithTheTurn(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	server := n.start(20, isolation.Grant{LatencyCritical: true}, "long")
	server.Expect("work none", "ok")
	trainers := []container{n.busy(40), n.busy(40)}
	simdriver.Await(t, "the server has a long slice", func() bool { return server.Work().Slice == 50*time.Millisecond })
	for turn := range 10 {
		simdriver.Await(t, "a trainer runs with the tiny slice", func() bool {
			work := trainers[turn%2].Work()
			return work.Slice == isolation.TinySlice && !work.Paused
		})
	}
	n.stop()
	for _, c := range append(trainers, server) {
		simdriver.Await(t, "it runs with CUDA's slice", func() bool {
			work := c.Work()
			return work.Slice == 2048*time.Microsecond && !work.Paused
		})
	}
	if clashes := server.Work().TinyClashes; clashes > 0 {
		t.Errorf("two running processes held the tiny slice %d times", clashes)
	}
}

func TestBadChangesAreRefused(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	c := n.busy(10)
	if err := n.SetWeight("another", "team", 1); !errors.Is(err, governor.ErrUnknown) {
		t.Errorf("weighting an unknown container: %v", err)
	}
	if c.fence.SetComputeLimit(101) == nil || c.fence.SetComputeLimit(-1) == nil || n.SetWeight(c.id, "team", 0) == nil {
		t.Error("a cap or a weight out of range was accepted")
	}
}
