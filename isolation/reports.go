package isolation

// #include "layout.h"
import "C"

import (
	"fmt"
	"path/filepath"
)

// MaxProcesses is the most processes of one container that can use GPUs at once.
const MaxProcesses = C.MAX_SLOTS

// Report is what one process says about its work. It may be late or untrue.
type Report struct {
	// Process tells a container's processes apart. It is between 1 and MaxProcesses.
	Process int
	// Looks counts its looks at its queues, and so stands still while it is stopped.
	Looks uint32
	// Cards is in the order of the grant's cards.
	Cards [MaxCards]CardReport
}

// CardReport is one process's state on one card.
type CardReport struct {
	Contexts uint8
	// Busy means that it has work, whether or not it is paused.
	Busy   bool
	Paused bool
	// Tiny means that it runs with [TinySlice], or is about to.
	Tiny bool
	// Bursts counts the times that it became busy or launched after a probe, and Revealed those of
	// them in which a probe found a kernel running behind still queues. Both wrap around.
	Bursts, Revealed uint8
	// Answer is [AnswerTo] the last probe that it has made, or zero if it gives none.
	Answer uint8
}

// AnswerTo is how a report shows that an [Order.Probe] has been made.
func AnswerTo(probe uint32) uint8 { return uint8(1 + probe%C.ANSWERS) }

// AppendReports appends the reports of the processes that are alive.
func (f *Fence) AppendReports(reports []Report) ([]Report, error) {
	_, slots, err := f.readLiveSlots()
	if err != nil {
		return reports, fmt.Errorf("reading %s: %w", f.ledger.Name(), err)
	}
	for i := range slots {
		raw := &slots[i].report
		if raw.process < 1 || raw.process > MaxProcesses {
			continue
		}
		report := Report{Process: int(raw.process), Looks: uint32(raw.looks)}
		for card, state := range raw.cards[:len(f.grant.Cards)] {
			report.Cards[card] = CardReport{
				Contexts: uint8(state.contexts),
				Busy:     state.flags&C.REPORT_BUSY != 0,
				Paused:   state.flags&C.REPORT_PAUSED != 0,
				Tiny:     state.flags&C.REPORT_TINY != 0,
				Bursts:   uint8(state.bursts),
				Revealed: uint8(state.revealed),
				Answer:   uint8(state.flags&C.ANSWER_MASK) >> C.ANSWER_SHIFT,
			}
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// Doorbell is the path of the file that a process opens when its report has changed.
func (f *Fence) Doorbell() string {
	return filepath.Join(f.dir, C.GRANT_FILE)
}
