package shim_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

const (
	escapeFree    = 0x29
	escapeControl = 0x2a
	escapeAlloc   = 0x2b
	escapeDup     = 0x34
	escapeShare   = 0x35
	escapeHeap    = 0x4a

	uvmMap         = 33
	uvmFree        = 34
	uvmUnmap       = 66
	uvmCreateRange = 73
	uvmInitialize  = 0x30000001

	classVideoMemory = 0x40
	statusNoMemory   = 0x51

	// farAway is an address that the kernel gives to no mapping by itself.
	farAway int64 = 1 << 45
)

// fields is a driver structure, given as its 32-bit or 64-bit values by offset.
type fields map[int]any

func (f fields) bytes(size int) []byte {
	raw := make([]byte, size)
	for offset, value := range f {
		switch value := value.(type) {
		case int64:
			binary.LittleEndian.PutUint64(raw[offset:], uint64(value))
		case uint32:
			binary.LittleEndian.PutUint32(raw[offset:], value)
		case int:
			binary.LittleEndian.PutUint32(raw[offset:], uint32(value))
		}
	}
	return raw
}

func u32(raw []byte, offset int) uint32 { return binary.LittleEndian.Uint32(raw[offset:]) }
func i64(raw []byte, offset int) int64  { return int64(binary.LittleEndian.Uint64(raw[offset:])) }

// ioctl has the process make one call, and returns the argument and the params as they came back.
func ioctl(t testing.TB, p *simdriver.Process, fd string, request uint32, argument, params []byte) (_, _ []byte) {
	t.Helper()
	answer := strings.Fields(p.Do(fmt.Sprintf("ioctl %s %d %x- %x-", fd, request, argument, params)))
	if answer[0] != "0" {
		t.Fatalf("ioctl %#x returned %s", request, answer[0])
	}
	argument, err := hex.DecodeString(strings.Trim(answer[1], "-"))
	must.Succeed(t, err)
	params, err = hex.DecodeString(strings.Trim(answer[2], "-"))
	must.Succeed(t, err)
	return argument, params
}

// caller makes single driver calls in a process, on the card that it uses.
type caller struct {
	t                         testing.TB
	p                         *simdriver.Process
	control, uvm              string
	client, device, subdevice uint32
}

func newCaller(t testing.TB, p *simdriver.Process) *caller {
	t.Helper()
	c := &caller{t: t, p: p}
	_, err := fmt.Sscan(p.Do("handles"), &c.control, &c.uvm, &c.client, &c.device, &c.subdevice)
	must.Succeed(t, err)
	return c
}

func (c *caller) escape(number uint32, argument, params []byte) (_, _ []byte) {
	c.t.Helper()
	return ioctl(c.t, c.p, c.control, 0xc0004600|uint32(len(argument))<<16|number, argument, params)
}

func (c *caller) allocateUnder(parent, handle uint32, size int64) uint32 {
	c.t.Helper()
	argument, _ := c.escape(escapeAlloc, fields{0: c.client, 4: parent, 8: handle, 12: classVideoMemory}.bytes(48), fields{64: size}.bytes(128))
	return u32(argument, 40)
}

func (c *caller) allocate(handle uint32, size int64) uint32 {
	c.t.Helper()
	return c.allocateUnder(c.device, handle, size)
}

func (c *caller) free(handle uint32) {
	c.t.Helper()
	c.escape(escapeFree, fields{0: c.client, 8: handle}.bytes(16), nil)
}

func (c *caller) controlCall(command uint32, params []byte) {
	c.t.Helper()
	argument, _ := c.escape(escapeControl, fields{0: c.client, 4: c.client, 8: command, 24: len(params)}.bytes(32), params)
	if status := u32(argument, 28); status != 0 {
		c.t.Fatalf("control %#x got status %#x", command, status)
	}
}

// mapping is the argument that maps a handle for some GPUs, which are told apart by a number.
func mapping(client, handle uint32, base, length int64, gpus ...int) []byte {
	argument := fields{0: base, 8: length, 9240: len(gpus), 9252: client, 9256: handle}
	for i, gpu := range gpus {
		argument[24+36*i] = gpu << 8
	}
	return argument.bytes(9264)
}

func (c *caller) uvmCall(request uint32, argument []byte) []byte {
	c.t.Helper()
	argument, _ = ioctl(c.t, c.p, c.uvm, request, argument, nil)
	return argument
}

func TestFreeingAnAncestorRefundsItsMemory(t *testing.T) {
	tests := map[string]struct {
		freed func(*caller) uint32
		left  int64
	}{
		"the subdevice": {func(c *caller) uint32 { return c.subdevice }, gib},
		"the device":    {func(c *caller) uint32 { return c.device }, 0},
		"the client":    {func(c *caller) uint32 { return c.client }, 0},
		"nothing":       {func(*caller) uint32 { return 77 }, 3 * gib},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			c := newTenant(t, simdriver.New(t, 1), 4*gib)
			calls := newCaller(t, c.start())
			calls.allocateUnder(calls.device, 1, gib)
			calls.allocateUnder(calls.subdevice, 2, 2*gib)
			calls.free(test.freed(calls))
			c.expectUse(test.left)
		})
	}
}

func TestTheOlderHeapCall(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), 4*gib)
	calls := newCaller(t, c.start())
	for name, request := range map[string]fields{
		"system memory":  {56: 1 << 25},
		"any location":   {56: 3 << 25},
		"only addresses": {52: 0x80000},
	} {
		request[0], request[4], request[8], request[88] = calls.client, calls.device, 2, 16*gib
		if answer, _ := calls.escape(escapeHeap, request.bytes(184), nil); u32(answer, 20) != 0 {
			t.Errorf("%s is not video memory, but got status %#x", name, u32(answer, 20))
		}
	}
	calls.allocate(1, gib)
	info, _ := calls.escape(escapeHeap, fields{0: calls.client, 4: calls.device, 8: 5}.bytes(184), nil)
	if total, free, largest := i64(info, 24), i64(info, 32), i64(info, 56); total != 4*gib || free != 3*gib || largest != free {
		t.Errorf("total %d, free %d and largest block %d; want 4 GiB, 3 GiB and 3 GiB", total, free, largest)
	}
}

func TestAMappingHoldsMemoryUntilItsLastPartGoes(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), 4*gib)
	calls := newCaller(t, c.start())
	unmap := func(offset, length int64, gpu int) {
		calls.uvmCall(uvmUnmap, fields{0: farAway + offset, 8: length, 16: gpu << 8}.bytes(40))
	}
	calls.allocate(1, 3*gib)
	calls.uvmCall(uvmCreateRange, fields{0: farAway, 8: 3 * gib}.bytes(24))
	calls.uvmCall(uvmMap, mapping(calls.client, 1, farAway, 3*gib, 1, 2))
	calls.free(1)

	unmap(0, 3*gib, 2)
	unmap(gib, gib, 1)
	unmap(0, gib, 1)
	c.expectUse(3 * gib)
	unmap(2*gib, gib, 1)
	c.expectUse(0)
}

func TestHMMIsTurnedOff(t *testing.T) {
	driver := simdriver.New(t, 1)
	// The simulated driver answers with the flags that it was given, after the status.
	flagsSeen := func(p *simdriver.Process) uint32 {
		return u32(newCaller(t, p).uvmCall(uvmInitialize, fields{0: 2}.bytes(16)), 12)
	}
	if bare, fenced := flagsSeen(driver.Start(t)), flagsSeen(newTenant(t, driver, gib).start()); bare != 2 || fenced != 3 {
		t.Errorf("the driver saw flags %d without the shim and %d with it, want 2 and 3", bare, fenced)
	}
}
