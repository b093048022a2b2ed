package shim_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

func TestOfTwoAskingAtOnceExactlyOneSucceeds(t *testing.T) {
	const limit = 10 * gib
	c := newTenant(t, simdriver.New(t, 1), limit)
	rivals := []*simdriver.Process{c.start(), c.start()}
	for round := range 1000 {
		command := fmt.Sprintf("at %d %s", time.Now().Add(100*time.Microsecond).UnixNano(), alloc(limit*6/10))
		rivals[0].Send(command)
		rivals[1].Send(command)
		if first, second := rivals[0].Receive(), rivals[1].Receive(); first == second {
			t.Fatalf("in round %d both were told %q", round, first)
		}
		rivals[0].Expect("free", ok)
		rivals[1].Expect("free", ok)
	}
	c.expectNeverOver(limit)
}

func TestThreadsAndProcessesNeverPassTheLimit(t *testing.T) {
	const limit = 10 * gib
	c := newTenant(t, simdriver.New(t, 1), limit)
	var rivals []*simdriver.Process
	for _, path := range []string{"plain", "mapped", "managed", "duplicated"} {
		p := c.start()
		p.Expect("via "+path, ok)
		p.Expect("alloc 2Mi", ok)
		p.Expect("free", ok)
		rivals = append(rivals, p)
	}
	for _, p := range rivals {
		p.Send("cycle 4 500 3Gi")
	}
	for _, p := range rivals {
		p.Receive()
	}
	c.expectNeverOver(limit)
	c.expectUse(4 * contextSize)
}

func TestKillingAtAnyInstantLeavesTrueBooks(t *testing.T) {
	const limit = 6 * gib
	c := newTenant(t, simdriver.New(t, 1), limit)
	survivor := c.start()
	survivor.Expect("alloc 1Gi", ok)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		victims := []*simdriver.Process{c.start(), c.start()}
		for _, p := range victims {
			p.Expect("alloc 2Mi", ok)
		}
		for i, p := range victims {
			p.Expect(fmt.Sprint("churn ", 2*round+i), "churning")
		}
		for _, p := range victims {
			time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
			p.Kill()
		}
		survivor.Expect("info", sizes(limit, limit-gib-contextSize))
		c.expectUse(gib + contextSize)
	}
}

func TestAStoppedProcessKeepsItsCharge(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), 4*gib)
	stopped, other := c.start(), c.start()
	stopped.Expect("alloc 2Gi", ok)
	must.Succeed(t, syscall.Kill(stopped.PID(), syscall.SIGSTOP))
	other.Expect("alloc 2Gi", outOfMemory)
	stopped.Kill()
	other.Expect("alloc 2Gi", ok)
}

func TestAForkedChildSharesTheBudget(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), 4*gib)
	p := c.start()
	p.Expect("alloc 2Gi", ok)

	p.Do("fork")
	p.Expect("info", sizes(4*gib, 2*gib-contextSize)) // Through its parent's handles.
	p.Expect("restart", ok)
	p.Expect("alloc 1Gi", outOfMemory)
	p.Expect("alloc 512Mi", ok)
	c.expectUse(2*gib + 512*mib + 2*contextSize)

	p.Expect("exit", ok)
	c.expectUse(2*gib + contextSize)
	p.Expect("free", ok)
	c.expectUse(contextSize)
}

func TestAChildThatKeepsTheDriverOpenKeepsItsParentsCharge(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), 4*gib)
	p := c.start()
	p.Expect("alloc 2Gi", ok)
	pid, err := strconv.Atoi(p.Do("fork"))
	must.Succeed(t, err)
	child, err := unix.PidfdOpen(pid, 0)
	must.Succeed(t, err)
	defer func() { must.Succeed(t, unix.Close(child)) }()

	p.Kill()
	c.expectUse(2*gib + contextSize)

	p.Send("exit")
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(child), Events: unix.POLLIN}}, -1)
	}
	must.Succeed(t, err)
	c.expectUse(0)
}

func TestExecEndsTheCharge(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), 4*gib)
	p := c.start()
	p.Expect("alloc 3Gi", ok)
	p.Expect("exec", ok)
	c.expectUse(0)
	p.Expect("alloc 3Gi", ok)
	p.Expect("alloc 1Gi", outOfMemory)
}

func TestClosingTheLedgersDescriptorKeepsTheCharge(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), 4*gib)
	var filesystem unix.Statfs_t
	must.Succeed(t, unix.Statfs(c.dir, &filesystem))
	if filesystem.Type == unix.OVERLAYFS_SUPER_MAGIC {
		t.Skip("on overlayfs a mapping does not keep a lock")
	}
	p := c.start()
	p.Expect("alloc 2Gi", ok)
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID()))
	must.Succeed(t, err)
	closed := 0
	for _, descriptor := range descriptors {
		if target, err := os.Readlink(descriptor); err == nil && filepath.Base(target) == "ledger" {
			p.Expect("close "+filepath.Base(descriptor), "0")
			closed++
		}
	}
	if closed != 1 {
		t.Fatalf("the process had the ledger open %d times, want once", closed)
	}
	c.start().Expect("alloc 2Gi", outOfMemory)
	c.expectUse(2*gib + 2*contextSize)
}

func TestAnUpgradeGoesUnnoticed(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), 4*gib)
	dir := t.TempDir()
	content, err := os.ReadFile(c.shim)
	must.Succeed(t, err)
	install := func(content []byte) {
		source := filepath.Join(dir, isolation.ShimName)
		must.Succeed(t, os.WriteFile(source, content, 0o600))
		c.shim, err = isolation.InstallShim(source, dir)
		must.Succeed(t, err)
	}
	install(content)
	old := c.start()
	old.Expect("alloc 1Gi", ok)

	install(append(content, "a later release"...))
	must.Succeed(t, c.fence.Close())
	c.fence, err = isolation.Open(c.dir)
	must.Succeed(t, err)

	c.start().Expect("alloc 1Gi", ok)
	old.Expect("alloc 1Gi", outOfMemory)
	old.Expect("alloc 512Mi", ok)
	c.expectUse(2*gib + 512*mib + 2*contextSize)
}

func TestAContainerThatIsStuckOnItsLedgerHoldsUpNoOther(t *testing.T) {
	driver := simdriver.New(t, 1)
	stuck, neighbour := newTenant(t, driver, 4*gib), newTenant(t, driver, 4*gib)
	ledger, err := os.OpenFile(filepath.Join(stuck.dir, isolation.LedgerName), os.O_RDWR, 0)
	must.Succeed(t, err)
	defer ledger.Close()
	must.Succeed(t, unix.FcntlFlock(ledger.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	waiting := stuck.start()
	waiting.Send("alloc 1Gi")

	neighbour.start().Expect("alloc 1Gi", ok)
	neighbour.expectUse(contextSize + gib)
	must.Succeed(t, unix.FcntlFlock(ledger.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK}))
	if got := waiting.Receive(); got != ok {
		t.Errorf("once its ledger was free, it was told %q", got)
	}
}
