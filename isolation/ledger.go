package isolation

// #include "layout.h"
import "C"

import (
	"errors"
	"fmt"
	"io"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Ledger is what a container's processes say that they use. They can write anything there, so it
// may inform, and may count against them, but never against a neighbour.
type Ledger struct {
	// Cards is in the order of the grant's cards.
	Cards []CardUse
	// Processes is the number of live processes that have taken GPU memory through the shim.
	Processes int
}

// CardUse is a container's use of one card.
type CardUse struct {
	UUID string
	// Charged is every byte that counts against the limit, Managed included.
	Charged int64
	// Managed is the managed memory, which the driver's per-process figures leave out.
	Managed int64
	// Denied is the number of allocations refused since the fence was created.
	Denied int64
}

// ReadLedger adds up the books of the processes that are alive. It is safe for concurrent use.
func (f *Fence) ReadLedger() (Ledger, error) {
	summary, slots, err := f.readLiveSlots()
	if err != nil {
		return Ledger{}, fmt.Errorf("reading %s: %w", f.ledger.Name(), err)
	}
	ledger := Ledger{Cards: make([]CardUse, len(f.grant.Cards)), Processes: len(slots)}
	for i, card := range f.grant.Cards {
		use := CardUse{UUID: card.UUID, Denied: saturatingAdd(0, summary.denied[i])}
		if len(slots) > 0 { // With no process left, nobody has brought this figure up to date.
			use.Charged = saturatingAdd(0, summary.shared[i])
		}
		for _, slot := range slots {
			charge := slot.charges[i]
			use.Charged = saturatingAdd(saturatingAdd(use.Charged, charge.device), charge.managed)
			use.Managed = saturatingAdd(use.Managed, charge.managed)
		}
		ledger.Cards[i] = use
	}
	return ledger, nil
}

// readLiveSlots is called at each of the governor's rounds, so it makes raw system calls: others wake
// Go's monitor thread, which costs more than they do.
func (f *Fence) readLiveSlots() (summary C.struct_ledger_summary, live []C.struct_slot, err error) {
	f.closing.RLock()
	defer f.closing.RUnlock()
	if err := f.readLedgerAt(bytesOf(&summary), 0); err != nil {
		return summary, nil, err
	}
	if err := checkHeader(summary.header, C.LEDGER_MAGIC); err != nil {
		return summary, nil, err
	}
	const firstSlot = unsafe.Offsetof(C.struct_ledger{}.slots)
	for i := range uintptr(min(summary.slot_count, C.MAX_SLOTS)) {
		lock := unix.Flock_t{Type: unix.F_RDLCK, Start: int64(i), Len: 1}
		if _, _, errno := unix.RawSyscall(unix.SYS_FCNTL, f.ledger.Fd(), unix.F_OFD_GETLK, uintptr(unsafe.Pointer(&lock))); errno != 0 {
			return summary, nil, errno
		}
		if lock.Type == unix.F_UNLCK {
			continue
		}
		var slot C.struct_slot
		if err := f.readLedgerAt(bytesOf(&slot), firstSlot+i*C.sizeof_struct_slot); err != nil {
			return summary, nil, err
		}
		live = append(live, slot)
	}
	return summary, live, nil
}

// readLedgerAt reads rather than maps, because a container that truncated a mapped file would crash
// the reader. A raw call that waited for the disk would stall the whole program, so it takes only what is cached.
func (f *Fence) readLedgerAt(into []byte, offset uintptr) error {
	buffer := unix.Iovec{Base: &into[0], Len: uint64(len(into))}
	n, _, errno := unix.RawSyscall6(unix.SYS_PREADV2, f.ledger.Fd(), uintptr(unsafe.Pointer(&buffer)), 1, offset, 0, unix.RWF_NOWAIT)
	if errno == 0 && int(n) == len(into) {
		return nil
	}
	_, err := f.ledger.ReadAt(into, int64(offset))
	if errors.Is(err, io.EOF) {
		return errCut
	}
	return err
}

func saturatingAdd(sum int64, n C.uint64_t) int64 {
	return sum + int64(min(uint64(n), uint64(math.MaxInt64-sum)))
}
