package policy

import (
	"time"

	"gpushare.io/gpushare/isolation"
)

const (
	// A process that has been silent for lateAfter cannot be given the card, since it might not
	// resume. It is still charged, since its queued work runs on, until goneAfter.
	lateAfter = 30 * time.Millisecond
	goneAfter = 250 * time.Millisecond
)

// activity sums up the reports of a job's processes about one card.
type activity struct {
	contexts int
	// process is one of those that have a context.
	process int
	// busy counts the processes with work, and unpaused those of them that do not say they are paused.
	busy, unpaused int
	// prompt means that a process with work is reporting on time.
	prompt bool
	// tiny holds however old the report: a stopped process keeps its slice.
	tiny             bool
	bursts, revealed uint8
	// answers has a bit for each answer that some process gives.
	answers uint8
}

// answering tells whether all its processes answer probes.
func (a activity) answering() bool { return a.contexts > 0 && a.answers&1 == 0 }

func (a activity) hasAnswered(probe uint32) bool { return a.answers == 1<<isolation.AnswerTo(probe) }

func summarize(processes []process, card int, now time.Duration) activity {
	var sum activity
	for i := range processes {
		p := &processes[i]
		report, silence := p.Cards[card], now-p.heard
		if report.Contexts == 0 {
			continue
		}
		sum.contexts += int(report.Contexts)
		sum.process = p.Process
		sum.tiny = sum.tiny || report.Tiny
		sum.answers |= 1 << report.Answer
		sum.bursts += report.Bursts
		sum.revealed += report.Revealed
		if !report.Busy || silence > goneAfter {
			continue
		}
		sum.busy++
		sum.prompt = sum.prompt || silence <= lateAfter
		if !report.Paused {
			sum.unpaused++
		}
	}
	return sum
}
