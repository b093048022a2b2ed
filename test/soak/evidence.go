// Package soak churns pods on a local cluster while its parts are killed and its state disk is filled.
//
// It believes none of gpushare's books. Its evidence is what each pod asked for, what the kernel
// shows of each container, and what the simulated driver let each container take.
//
// It fails on an overbooked card, a wrong or missing limit, a container created without its GPU, a running pod lost, a job
// that waits four minutes, or a state file left behind. The last 40% of pods spare gpushare's own processes, none of which
// may then grow by more than 8 MiB or three descriptors. A pod that the kubelet or the runtime fails before it starts is
// counted and submitted again. The seed fixes the pods and the faults, but not how they interleave.
package soak

import (
	"errors"
	"fmt"
	"strings"

	. "gpushare.io/gpushare/test/fixture"
)

// slack is what a container that fills its limit may be left short by: a context, and one last piece.
const slack = 2 * GiB

// Ask is what a pod asks of each of its cards.
type Ask struct {
	GPUs, Share int
	// Memory is zero for the share's part of the card.
	Memory int64
}

func (a Ask) limit() int64 {
	if a.Memory > 0 {
		return a.Memory
	}
	return CardMemory * int64(a.Share) / 100
}

// Commands has simgpu name its cards, take all that it can of each, and keep that for some seconds.
func (a Ask) Commands(seconds float64) string {
	var filling strings.Builder
	for card := range a.GPUs {
		fmt.Fprintf(&filling, "use %d info fill 1Gi ", card)
	}
	return fmt.Sprintf("gpus %ssleep %.1f", &filling, seconds)
}

// Stage is how far a container got through its commands.
type Stage int

// The stages, in order.
const (
	NotStarted Stage = iota
	Started
	Filled
	Finished
)

// Judge reads what [Ask.Commands] has printed so far. It fails unless the container had just its cards and limits.
func (a Ask) Judge(output string) (Stage, error) {
	lines := strings.Split(output, "\n")
	if lines = lines[:len(lines)-1]; len(lines) == 0 {
		return NotStarted, nil
	}
	if strings.Count(lines[0], "GPU-") != a.GPUs {
		return Started, fmt.Errorf("it asked for %d GPUs, and found %q", a.GPUs, lines[0])
	}
	const linesPerCard = 3
	lines = lines[1:]
	for range a.GPUs {
		if len(lines) < linesPerCard {
			return Started, nil
		}
		if err := a.judgeCard(strings.Join(lines[:linesPerCard], " ")); err != nil {
			return Started, err
		}
		lines = lines[linesPerCard:]
	}
	if len(lines) > 0 && lines[0] == "ok" {
		return Finished, nil
	}
	return Filled, nil
}

func (a Ask) judgeCard(answers string) error {
	var total, free, taken int64
	if _, err := fmt.Sscanf(answers, "ok total=%d free=%d allocated=%d", &total, &free, &taken); err != nil {
		return fmt.Errorf("it printed %q: %w", answers, err)
	}
	switch limit := a.limit(); {
	case total != limit || taken > limit:
		return fmt.Errorf("its limit is %d bytes, but it was shown %d and took %d", limit, total, taken)
	case taken < limit-slack:
		return fmt.Errorf("its limit is %d bytes, but it was refused after %d", limit, taken)
	}
	return nil
}

// Tenant is a live container, with the cards whose device nodes it has.
type Tenant struct {
	Pod   string
	Ask   Ask
	Cards []string
}

// CheckCards fails if containers that are alive together asked for more of a card than it has.
// It counts the cards that are at least nine tenths full.
func CheckCards(tenants []Tenant) (full int, err error) {
	byCard := map[string][]Tenant{}
	for _, tenant := range tenants {
		for _, card := range tenant.Cards {
			byCard[card] = append(byCard[card], tenant)
		}
	}
	for card, neighbours := range byCard {
		share, memory := 0, int64(0)
		for _, tenant := range neighbours {
			share, memory = share+tenant.Ask.Share, memory+tenant.Ask.limit()
		}
		if share > 100 || memory > CardMemory {
			err = errors.Join(err, fmt.Errorf("%s is overbooked, with %d shares and %d bytes: %v", card, share, memory, neighbours))
		}
		if share >= 90 || memory >= CardMemory/10*9 {
			full++
		}
	}
	return full, err
}
