package shim_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

const ownSlice = 2048 * time.Microsecond

// standIn takes the governor's place. It gives the orders that a test wants, and renews their lease.
type standIn struct {
	*tenant
	die func()

	mu     sync.Mutex
	orders []isolation.Order
}

func newStandIn(c *tenant) *standIn {
	controls, err := c.fence.OpenControls()
	must.Succeed(c.t, err)
	ctx, cancel := context.WithCancel(c.t.Context())
	var renewing sync.WaitGroup
	g := &standIn{tenant: c, die: func() { cancel(); renewing.Wait() }}
	renewing.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			g.mu.Lock()
			if err := controls.Write(g.orders); err != nil {
				c.t.Error(err)
			}
			g.mu.Unlock()
		}
	})
	c.t.Cleanup(func() {
		g.die()
		must.Succeed(c.t, controls.Close())
	})
	return g
}

func (g *standIn) order(orders ...isolation.Order) {
	for i := range orders {
		orders[i].Look = time.Millisecond
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.orders = orders
}

func (c *tenant) reports() []isolation.Report {
	c.t.Helper()
	reports, err := c.fence.AppendReports(nil)
	must.Succeed(c.t, err)
	return reports
}

// awaitReport waits for what the first process says of the first card.
func (c *tenant) awaitReport(what string, isSo func(isolation.CardReport) bool) {
	c.t.Helper()
	simdriver.Await(c.t, "the report says "+what, func() bool {
		reports := c.reports()
		return len(reports) > 0 && isSo(reports[0].Cards[0])
	})
}

// expectCalls waits for the shim to make these driver calls, one straight after another.
func expectCalls(t testing.TB, p *simdriver.Process, want string) {
	t.Helper()
	var calls []string
	simdriver.Await(t, "the shim calls "+want, func() bool {
		calls = append(calls, strings.Fields(p.Do("calls"))...)
		made := strings.Join(calls, " ")
		if strings.Contains(made, "invalid") {
			t.Fatalf("the driver rejected a call: %s", made)
		}
		return strings.Contains(made, want)
	})
}

func expectSlice(t testing.TB, p *simdriver.Process, want time.Duration) {
	t.Helper()
	simdriver.Await(t, fmt.Sprint("its slice is ", want), func() bool { return p.Work().Slice == want })
}

func startWorking(t *testing.T) (*standIn, *simdriver.Process) {
	g := newStandIn(newTenant(t, simdriver.New(t, 1), 4*gib))
	p := g.start()
	p.Expect("work queued", ok)
	p.Expect("calls", "slice=2048")
	return g, p
}

func TestAContextThatNamesNoEngineTakesTurns(t *testing.T) {
	t.Parallel()
	g := newStandIn(newTenant(t, simdriver.New(t, 1), 4*gib))
	p := g.start()
	p.Expect("omit-engine", ok)
	p.Expect("work queued", ok)
	g.expectUse(contextSize)
	g.order(isolation.Order{Paused: true})
	expectCalls(t, p, "pause=8")
}

func TestPausesStopTheWorkAndHideNone(t *testing.T) {
	t.Parallel()
	g, p := startWorking(t)
	g.order(isolation.Order{Paused: true})
	expectCalls(t, p, "pause=8")
	g.awaitReport("paused and busy", func(r isolation.CardReport) bool { return r.Paused && r.Busy && r.Contexts == 1 })
	simdriver.Await(t, "its work stands still", func() bool {
		before := p.Work().Ran
		return p.Work().Ran == before
	})

	g.order(isolation.Order{})
	expectCalls(t, p, "resume=8")
	p.Expect("work none", ok)
	g.awaitReport("running and idle", func(r isolation.CardReport) bool { return !r.Paused && !r.Busy })
}

func TestOrdersReachOnlyTheirOwnCard(t *testing.T) {
	t.Parallel()
	g := newStandIn(newTenant(t, simdriver.New(t, 2), 4*gib, 4*gib))
	p := g.start()
	for _, command := range []string{"work queued", "use 1", "work queued"} {
		p.Expect(command, ok)
	}
	g.order(isolation.Order{}, isolation.Order{Paused: true})
	simdriver.Await(t, "the second card is paused", func() bool { return p.Work().Paused })
	if p.Expect("use 0", ok); p.Work().Paused {
		t.Error("the first card is paused too")
	}
}

func TestSliceIsSetBeforeResuming(t *testing.T) {
	t.Parallel()
	g, p := startWorking(t)
	g.order(isolation.Order{Paused: true})
	expectCalls(t, p, "pause=8")
	g.order(isolation.Order{Slice: time.Millisecond, TinyProcess: 1})
	expectCalls(t, p, "slice=2 resume=8")
	g.awaitReport("tiny", func(r isolation.CardReport) bool { return r.Tiny })

	g.order(isolation.Order{Paused: true})
	g.awaitReport("paused and not tiny", func(r isolation.CardReport) bool { return r.Paused && !r.Tiny })
	g.order(isolation.Order{Slice: time.Millisecond})
	expectCalls(t, p, "slice=1000 resume=8")
}

func TestOnlyTheNamedProcessTakesTheTinySlice(t *testing.T) {
	t.Parallel()
	g, first := startWorking(t)
	second := g.start()
	second.Expect("work queued", ok)
	g.order(isolation.Order{Slice: time.Millisecond, TinyProcess: 1})
	expectSlice(t, first, isolation.TinySlice)
	expectCalls(t, second, "slice=1000")

	// Two contexts of one process would stall each other too.
	first.Expect("via context", ok)
	first.Expect("alloc 1", ok)
	expectCalls(t, first, "slice=1000")
}

func TestProbesFindAKernelThatThePointersHide(t *testing.T) {
	t.Parallel()
	g, p := startWorking(t)
	p.Expect("work none", ok)
	g.order(isolation.Order{})
	isIdle := func(r isolation.CardReport) bool { return r.Bursts > 0 && !r.Busy }
	probe := func(number uint32, paused bool) {
		g.order(isolation.Order{Probe: number, Paused: paused})
		expectCalls(t, p, "probe=")
	}
	g.awaitReport("idle", isIdle)
	probe(1, false)
	probe(2, true)
	if r := g.reports()[0].Cards[0]; r.Revealed != 0 {
		t.Fatalf("an idle process reports %+v", r)
	}

	g.order(isolation.Order{Probe: 2})
	expectCalls(t, p, "resume=8")
	bursts := g.reports()[0].Cards[0].Bursts
	p.Expect("work long", ok)
	g.awaitReport("idle again", func(r isolation.CardReport) bool { return r.Bursts > bursts && isIdle(r) })
	probe(3, false)
	probe(4, true)
	g.awaitReport("revealed", func(r isolation.CardReport) bool { return r.Revealed == 1 && r.Answer == isolation.AnswerTo(4) })

	// It is paused, so it still counts as busy.
	bursts = g.reports()[0].Cards[0].Bursts
	p.Expect("work long", ok)
	g.awaitReport("one more launch", func(r isolation.CardReport) bool { return r.Bursts == bursts+1 && r.Revealed == 1 })
}

func TestProbesNameTheGroupIfTheDriverRefusesAChannel(t *testing.T) {
	t.Parallel()
	g, p := startWorking(t)
	p.Expect("stats-need-group", ok)
	g.order(isolation.Order{Probe: 1})
	expectCalls(t, p, "refused=")
	g.order(isolation.Order{Probe: 2, Paused: true})
	expectCalls(t, p, "pause=8 probe=1")
}

func TestOrdersLapse(t *testing.T) {
	t.Parallel()
	g, p := startWorking(t)
	g.order(isolation.Order{TinyProcess: 1})
	expectSlice(t, p, isolation.TinySlice)
	g.order(isolation.Order{Paused: true})
	expectCalls(t, p, "pause=8")
	g.die()
	simdriver.Await(t, "it runs with its own slice", func() bool {
		work := p.Work()
		return !work.Paused && work.Slice == ownSlice
	})

	// The orders are still in the file.
	later := g.start()
	later.Expect("busy 100 0.2", ok)
	later.Expect("calls", "slice=2048")
}

func TestCapHoldsWithNoGovernor(t *testing.T) {
	t.Parallel()
	for _, work := range []string{"queued", "long"} {
		c := newTenant(t, simdriver.New(t, 1), 4*gib)
		must.Succeed(t, c.fence.SetComputeLimit(50))
		p := c.start()
		p.Expect("work "+work, ok)
		expectCalls(t, p, "probe=3 resume=8 pause=8")
		c.awaitReport("busy", func(r isolation.CardReport) bool { return r.Busy })
	}
}

func TestForkAndExecDuringAPause(t *testing.T) {
	t.Parallel()
	g, p := startWorking(t)
	g.order(isolation.Order{Paused: true})
	expectCalls(t, p, "pause=8")

	p.Do("fork")
	p.Expect("restart", ok)
	p.Expect("work queued", ok)
	simdriver.Await(t, "the child is paused in its own right", func() bool {
		reports := g.reports()
		return len(reports) == 2 && reports[0].Cards[0].Paused && reports[1].Cards[0].Paused && reports[1].Cards[0].Contexts == 1
	})
	p.Expect("exit", ok)

	p.Expect("exec", ok)
	if reports := g.reports(); len(reports) != 0 {
		t.Errorf("reports outlived exec: %+v", reports)
	}
}

func TestStoppedProcessFallsSilentAndObeysOnceContinued(t *testing.T) {
	t.Parallel()
	g, p := startWorking(t)
	g.order(isolation.Order{Paused: true})
	expectCalls(t, p, "pause=8")
	must.Succeed(t, syscall.Kill(p.PID(), syscall.SIGSTOP))
	simdriver.Await(t, "it stops looking", func() bool {
		before := g.reports()[0].Looks
		time.Sleep(2 * isolation.SlowLook)
		return g.reports()[0].Looks == before
	})
	g.order(isolation.Order{})
	must.Succeed(t, syscall.Kill(p.PID(), syscall.SIGCONT))
	expectCalls(t, p, "resume=8")
}

// The simulated driver revokes a mapping with its memory, so a late look would crash the process.
func TestContextsMayBeDestroyedAtAnyMoment(t *testing.T) {
	t.Parallel()
	g, p := startWorking(t)
	for round := range 8 {
		g.order(isolation.Order{Paused: round%2 == 0, Slice: time.Millisecond, Probe: uint32(round)})
		p.Expect("short-contexts 40", ok)
		if calls := p.Do("calls"); strings.Contains(calls, "invalid") {
			t.Fatalf("the shim used a context that was gone: %s", calls)
		}
	}
	g.awaitReport("one context", func(r isolation.CardReport) bool { return r.Contexts == 1 })
}

// Each recorded context has 8 channels for kernels and 12 for copies. The driver's answers and the
// recorded mappings must lead the shim to the pointers of the first kind, and only those.
func TestRecordedChannelsAreFound(t *testing.T) {
	t.Parallel()
	const firstWindow, firstPointers, nextChannel, put = 0x200600000, 0x2088, 0x3000, 4
	for name, contexts := range map[string]uint8{"malloc": 1, "contexts": 3, "pytorch": 1, "jax": 1, "nccl": 1} {
		t.Run(name, func(t *testing.T) {
			r := newReplay(t, 4*gib)
			g, p := newStandIn(r.tenant), r.current.Process
			g.order(isolation.Order{})
			replayWithWindows(r, readRecording(t, name))
			g.awaitReport("its contexts", func(r isolation.CardReport) bool { return r.Contexts == contexts })
			launch := func(channel int64) {
				p.Expect(fmt.Sprint("poke ", relocate(firstWindow)+firstPointers+channel*nextChannel+put, " 1"), ok)
			}
			launch(8)
			for channel := range int64(8) {
				launch(channel)
				g.awaitReport("one more burst", func(r isolation.CardReport) bool { return !r.Busy && int64(r.Bursts) == channel+1 })
			}
			g.order(isolation.Order{Paused: true, Probe: 1})
			expectCalls(t, p, "pause=8 probe=0")
		})
	}
}

// replayWithWindows replays up to the mark "free", with the mappings of GPU memory too.
func replayWithWindows(r *replay, lines []line) {
	const escapeMap, mapFile = 0x4e, 48
	p := r.current
	window := p.open("nvidiactl", -1)
	mapping := false
	for _, l := range lines {
		switch {
		case l.Mark == "free":
			return
		case l.Request&0xff == escapeMap && l.Dev == "nvidiactl":
			var fd uint8
			_, err := fmt.Sscan(window, &fd)
			must.Succeed(r.t, err)
			l.ArgIn[mapFile], mapping = fd, true
		case l.Call == "mmap" && mapping:
			p.Expect(fmt.Sprint("mmap ", relocate(int64(l.Addr)), " ", l.Length, " ", window), ok)
			mapping = false
			continue
		}
		r.run(l)
	}
}
