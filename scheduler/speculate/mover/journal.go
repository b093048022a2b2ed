package mover

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
	"gpushare.io/gpushare/scheduler/speculate"
)

const (
	journalVersion = 1
	// maxEntries keeps the journal far below the megabyte that a ConfigMap holds.
	maxEntries = 1000
)

// Store keeps the journal from one leader to the next.
type Store interface {
	// Load returns nothing if nothing was ever saved.
	Load(ctx context.Context) ([]byte, error)
	Save(ctx context.Context, data []byte) error
}

// journal is the moves that still matter, oldest first. An evicted pod is soon gone, so it cannot carry them itself.
type journal struct {
	Version int     `json:"version"`
	Moves   []entry `json:"moves"`
}

type entry struct {
	Pod        types.UID `json:"pod"`
	Controller types.UID `json:"controller"`
	// For is the key of the pod or gang that needed the room, if one did.
	For string    `json:"for,omitempty"`
	At  time.Time `json:"at"`
	// After is when the controller's newest pod had been created, by the API server's clock. The replacement is newer.
	After time.Time `json:"after"`

	// The rest describes the holds, and is dropped when they have expired.
	Until    time.Time      `json:"until"`
	Node     string         `json:"node,omitempty"`
	Cards    api.Placement  `json:"cards,omitempty"`
	Priority int32          `json:"priority,omitempty"`
	Needs    *placement.Pod `json:"needs,omitempty"`
	// Room is held for the pod that For names.
	Room *heldRoom `json:"room,omitempty"`
	hold types.UID
}

type heldRoom struct {
	Node  string        `json:"node"`
	Cards api.Placement `json:"cards"`
}

// mayBeReplacedBy errs towards yes: nothing ties a replacement to the pod that it replaces.
func (e entry) mayBeReplacedBy(pod *book.Pod) bool {
	return pod.Controller == e.Controller && pod.Created.After(e.After) && pod.Created.Before(e.At.Add(speculate.Cooldown))
}

// save first forgets what no longer matters. SpeCon moves a job only once, so a move matters while its replacement runs.
func (m *Mover) save(ctx context.Context) error {
	m.Book.Locked(func() {
		now, pods := m.Book.Now(), m.migratable()
		moves := slices.DeleteFunc(m.journal.Moves, func(e entry) bool {
			return now.After(e.Until) && now.Sub(e.At) > speculate.Cooldown && !slices.ContainsFunc(pods, e.mayBeReplacedBy)
		})
		for i := range moves {
			if e := &moves[i]; now.After(e.Until) {
				e.Node, e.Cards, e.Needs, e.Room = "", nil, nil, nil
			}
		}
		m.journal = journal{journalVersion, moves[max(0, len(moves)-maxEntries):]}
	})
	data, err := json.Marshal(m.journal)
	if err == nil {
		err = m.Store.Save(ctx, data)
	}
	if err != nil {
		return fmt.Errorf("write the journal of moves: %w", err)
	}
	return nil
}

// inFlight returns the moves whose replacements have yet to appear.
func (m *Mover) inFlight() (moves []entry) {
	for _, e := range m.journal.Moves {
		if e.hold != "" && m.Book.Booking(e.hold) != nil {
			moves = append(moves, e)
		}
	}
	return moves
}

// lastMove returns the time of the latest move that matches, or zero.
func (j journal) lastMove(match func(entry) bool) time.Time {
	for _, e := range slices.Backward(j.Moves) {
		if match(e) {
			return e.At
		}
	}
	return time.Time{}
}
