package shim_test

import (
	"errors"
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

// startPair starts two processes that can pass descriptors to each other.
func startPair(first, second *tenant) (_, _ *simdriver.Process) {
	t := first.t
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must.Succeed(t, err)
	start := func(c *tenant, fd int) (*simdriver.Process, error) {
		command := c.driver.Command(c.fence.Environ(c.shim)...)
		command.ExtraFiles = []*os.File{os.NewFile(uintptr(fd), "socket")}
		return simdriver.StartCommand(t, command), command.ExtraFiles[0].Close()
	}
	a, errA := start(first, sockets[0])
	b, errB := start(second, sockets[1])
	must.Succeed(t, errors.Join(errA, errB))
	return a, b
}

func TestSharedMemoryIsChargedOnceUntilItsLastOwnerGoes(t *testing.T) {
	const limit = 4 * gib
	ways := map[string]func(owner, peer *simdriver.Process){
		"by CUDA IPC": func(owner, peer *simdriver.Process) {
			owner.Expect("alloc 3Gi", ok)
			peer.Expect("open-shared "+owner.Do("share"), ok)
		},
		"by descriptor": func(owner, peer *simdriver.Process) {
			owner.Expect("via exported", ok)
			owner.Expect("alloc 2Mi", ok) // Another export, to be told apart.
			owner.Expect("alloc 3Gi", ok)
			owner.Expect("send", ok)
			peer.Expect("receive", ok)
		},
	}
	endings := map[string]struct {
		end  func(*simdriver.Process)
		left int64
	}{
		"frees it": {func(p *simdriver.Process) { p.Expect("free", ok) }, contextSize},
		"dies":     {(*simdriver.Process).Kill, 0},
	}
	for way, share := range ways {
		for ending, test := range endings {
			t.Run(way+", and the owner "+ending, func(t *testing.T) {
				c := newTenant(t, simdriver.New(t, 1), limit)
				owner, peer := startPair(c, c)
				share(owner, peer)
				c.expectUse(c.driver.Usage(t, 0).Memory)

				test.end(owner)
				peer.Expect("info", sizes(limit, gib-test.left))
				c.expectUse(3*gib + test.left)
				peer.Expect("free", ok)
				peer.Expect("info", sizes(limit, limit-test.left))
			})
		}
	}
}

func TestADescriptorInFlightHoldsItsMemory(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), 4*gib)
	owner, peer := startPair(c, c)
	owner.Expect("via exported", ok)
	owner.Expect("alloc 3Gi", ok)
	owner.Expect("send", ok)
	owner.Kill()
	peer.Expect("alloc 1Gi", outOfMemory)
	peer.Kill()
	c.start().Expect("info", sizes(4*gib, 4*gib))
}

func TestAHandleThatIsUsedAgainNamesItsNewMemory(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), 8*gib)
	owner, peer := c.start(), c.start()
	calls := newCaller(t, owner)
	for _, size := range []int64{gib, 2 * gib} {
		calls.allocate(1, size)
		calls.escape(escapeShare, fields{0: calls.client, 4: 1}.bytes(24), nil)
		if size == gib { // A mapping keeps the first memory after its handle has gone.
			calls.uvmCall(uvmCreateRange, fields{0: farAway, 8: size}.bytes(24))
			calls.uvmCall(uvmMap, mapping(calls.client, 1, farAway, size, 1))
			calls.free(1)
		}
	}
	peer.Expect("open-shared "+strconv.Itoa(int(calls.client))+" 1", ok)
	owner.Kill()
	peer.Expect("info", sizes(8*gib, 6*gib))
}

func TestMemoryFromAnotherContainerStaysOnItsAccount(t *testing.T) {
	driver := simdriver.New(t, 1)
	owner, peer := startPair(newTenant(t, driver, 4*gib), newTenant(t, driver, gib))
	owner.Expect("via exported", ok)
	owner.Expect("alloc 3Gi", ok)
	owner.Expect("send", ok)
	peer.Expect("receive", ok)
	peer.Expect("info", sizes(gib, gib))
	owner.Expect("info", sizes(4*gib, gib-contextSize))
}

func TestExportAndImportOfASingleObject(t *testing.T) {
	const exportOne, importOne = 0x3d05, 0x3d06
	c := newTenant(t, simdriver.New(t, 1), 4*gib)
	p := c.start()
	calls := newCaller(t, p)
	fd, err := strconv.Atoi(p.Do("open /dev/nvidiactl"))
	must.Succeed(t, err)

	calls.allocate(1, gib)
	calls.controlCall(exportOne, fields{12: 1, 16: fd}.bytes(24))
	calls.free(1)
	c.expectUse(gib)

	calls.controlCall(importOne, fields{0: fd, 12: calls.device, 16: 2}.bytes(20))
	p.Expect("close "+strconv.Itoa(fd), "0")
	p.Expect("info", sizes(4*gib, 3*gib))
	calls.free(2)
	c.expectUse(0)
}
