package mover

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/scheduler/book"
)

// Restore holds again the places that earlier leaders held. Call it before any pod is placed; after one success it does nothing.
func (m *Mover) Restore(ctx context.Context) error {
	if m.restored {
		return nil
	}
	data, err := m.Store.Load(ctx)
	if err != nil {
		return fmt.Errorf("read the journal of moves: %w", err)
	}
	m.restored = true
	if len(data) == 0 {
		return nil
	}
	if err := json.Unmarshal(data, &m.journal); err != nil || m.journal.Version != journalVersion {
		slog.Warn("Starting a new journal of moves, as the old one cannot be read", "version", m.journal.Version, "error", err)
		m.journal = journal{}
	}
	m.Book.Locked(func() {
		// A pod that is not ending was never evicted: its leader stopped first.
		m.journal.Moves = slices.DeleteFunc(m.journal.Moves, func(e entry) bool {
			booking := m.Book.Booking(e.Pod)
			return booking != nil && !booking.Ending()
		})
		for i := range m.journal.Moves {
			m.holdAgain(&m.journal.Moves[i])
			m.holdRoomAgain(&m.journal.Moves[i])
		}
	})
	return nil
}

func (m *Mover) holdAgain(e *entry) {
	node, left := m.Book.Node(e.Node), e.Until.Sub(m.Book.Now())
	if node == nil || e.Needs == nil || left <= 0 {
		return
	}
	for booking := range node.Bookings() {
		if e.mayBeReplacedBy(booking.Pod) && reflect.DeepEqual(booking.Cards, e.Cards) {
			return
		}
	}
	e.hold = m.Book.HoldForReplacement(&book.Pod{UID: e.Pod, Controller: e.Controller, Priority: e.Priority, Needs: *e.Needs}, node, e.Cards, left)
}

func (m *Mover) holdRoomAgain(e *entry) {
	pod, left := m.Book.Pending(types.UID(e.For)), e.Until.Sub(m.Book.Now())
	if pod == nil || e.Room == nil || left <= 0 {
		return
	}
	if node := m.Book.Node(e.Room.Node); node != nil && m.Book.Booking(pod.UID) == nil {
		m.promise(place{pod, node, e.Room.Cards}, left)
	}
}
