package isolation

// #include "layout.h"
import "C"

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Lease is how long orders stay in force after they were last written.
	Lease = C.LEASE_US * time.Microsecond
	// SlowLook is the Look of a process that has no orders.
	SlowLook = C.SLOW_LOOK_US * time.Microsecond
	// SlowPatience is the Patience of a process that has no orders.
	SlowPatience = C.SLOW_PATIENCE_US * time.Microsecond
	// CapPeriod is the length of one run and one pause of a capped process.
	CapPeriod = C.CAP_PERIOD_US * time.Microsecond
	// CapLinger is how long after its last work a capped process with no orders goes on pausing.
	CapLinger = C.CAP_LINGER_US * time.Microsecond
	// Reminder is how often a busy process with no orders rings, in case a ring was lost.
	Reminder = C.REMINDER_US * time.Microsecond
	// RevealedPatience is added to a running process's patience when a probe finds a kernel.
	RevealedPatience = C.REVEALED_PATIENCE_US * time.Microsecond
	// TinySlice is the time slice of an order's TinyProcess. Two busy processes that both held it
	// would do no work at all.
	TinySlice = C.TINY_SLICE_US * time.Microsecond
)

// Order tells a container's processes what to do on one card. The zero value is no order: they run,
// and keep to their cap by the clock.
type Order struct {
	// Look is how often they look at their queues.
	Look time.Duration
	// Patience is how long one of them is still busy after its queues last moved, pauses aside.
	Patience time.Duration
	Paused   bool
	// Slice is their time slice. Zero leaves CUDA's own.
	Slice time.Duration
	// TinyProcess, unless zero, is the [Report.Process] that takes TinySlice instead.
	TinyProcess int
	// Probe, each time it changes, has them ask the driver whether a kernel was preempted.
	Probe uint32
}

// Urgent tells whether a process that knows the previous order must be woken for this one.
func (o Order) Urgent(previous Order) bool {
	previous.Patience = o.Patience
	return o != previous
}

// Controls is the part of a grant that changes while its container runs. Only one process at a
// time may write a fence's orders, and Controls is not safe for concurrent use.
type Controls struct {
	mapped []byte
	grant  *C.struct_grant
	last   [MaxCards]Order
}

// OpenControls maps the fence's grant. That is safe where mapping the ledger is not, because the
// container cannot truncate it.
func (f *Fence) OpenControls() (*Controls, error) {
	file, err := os.OpenFile(filepath.Join(f.dir, C.GRANT_FILE), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	mapped, err := unix.Mmap(int(file.Fd()), 0, C.sizeof_struct_grant, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", file.Name(), err)
	}
	return &Controls{mapped: mapped, grant: (*C.struct_grant)(unsafe.Pointer(&mapped[0]))}, nil
}

// ComputeLimit returns the cap that is in force.
func (c *Controls) ComputeLimit() int {
	return int(atomic.LoadUint32((*uint32)(&c.grant.compute_limit)))
}

// SetComputeLimit changes the cap in the grant's file, where shims and the governor read it. Zero
// means no cap. Any process may call it at any time.
func (f *Fence) SetComputeLimit(percent int) error {
	if err := checkComputeLimit(percent); err != nil {
		return err
	}
	controls, err := f.OpenControls()
	if err != nil {
		return err
	}
	store(&controls.grant.compute_limit, int64(percent))
	return controls.Close()
}

// Write gives the orders, one for each of the grant's cards, and starts their lease.
func (c *Controls) Write(orders []Order) error {
	sequence := &c.grant.orders.sequence
	writing := int64(*sequence) | 1
	urgent := false
	store(sequence, writing)
	for i, order := range orders {
		raw := &c.grant.orders.cards[i]
		store(&raw.look_us, order.Look.Microseconds())
		store(&raw.patience_us, order.Patience.Microseconds())
		store(&raw.paused, bit(order.Paused))
		store(&raw.slice_us, order.Slice.Microseconds())
		store(&raw.tiny_process, int64(order.TinyProcess))
		store(&raw.probe, int64(order.Probe))
		urgent = urgent || order.Urgent(c.last[i])
		c.last[i] = order
	}
	store(sequence, writing+1)
	if !urgent {
		return nil
	}
	const futexWake = 1 // It cannot block.
	if _, _, errno := unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(sequence)), futexWake, math.MaxInt32); errno != 0 {
		return fmt.Errorf("waking the container's processes: %w", errno)
	}
	return nil
}

// Close leaves the last orders to lapse.
func (c *Controls) Close() error {
	return unix.Munmap(c.mapped)
}

func store(word *C.uint32_t, value int64) {
	atomic.StoreUint32((*uint32)(word), uint32(value))
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
