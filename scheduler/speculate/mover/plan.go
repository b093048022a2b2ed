package mover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// The values of the counter's label.
const (
	forSpeed = "speed"
	forRoom  = "room"
)

const (
	// replacementTime is how long after the pod's grace period its place is kept. A Job waits 10 s or more before it replaces a pod.
	replacementTime = 2 * time.Minute
	// maxGrace bounds how long a pod's own grace period can keep a second place.
	maxGrace = 10 * time.Minute
)

// place is where a pod is to go.
type place struct {
	pod   *book.Pod
	node  *book.Node
	cards api.Placement
}

// plan is moves that are made together.
type plan struct {
	moves   []place
	message string
	// waiter is the key of the pod or gang that the moves make room for, if they do, and room has its pods' places.
	waiter string
	room   []place

	entries []entry
}

// pods returns the pods that move.
func (p plan) pods() (pods []*book.Pod) {
	for _, move := range p.moves {
		pods = append(pods, move.pod)
	}
	return pods
}

// hold keeps the plan's places. The book must have been locked since they were found to be free.
func (m *Mover) hold(p *plan) {
	now := m.Book.Now()
	var longest time.Duration
	for _, move := range p.moves {
		grace := ptr.Deref(move.pod.Object.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
		lifetime := time.Duration(min(grace, int64(maxGrace.Seconds())))*time.Second + replacementTime
		longest = max(longest, lifetime)
		// Marked before the book is unlocked, so that nobody else evicts for the same room.
		m.Book.MarkEvicted(move.pod)
		p.entries = append(p.entries, entry{
			Pod: move.pod.UID, Controller: move.pod.Controller, Priority: move.pod.Priority, Needs: &move.pod.Needs,
			Node: move.node.Name(), Cards: move.cards, For: p.waiter,
			At: now, Until: now.Add(lifetime), After: m.newestSibling(move.pod),
			hold: m.Book.HoldForReplacement(move.pod, move.node, move.cards, lifetime),
		})
	}
	// A gang takes its places itself, all at once.
	m.Gangs.RoomMade(p.waiter)
	p.room = slices.DeleteFunc(p.room, func(room place) bool {
		return room.pod.Needs.Gang != "" || !m.promise(room, longest)
	})
	for _, room := range p.room {
		for i := range p.entries {
			p.entries[i].Room = &heldRoom{room.node.Name(), room.cards}
		}
	}
}

// promise fails only for a pod that is being bound, and so needs no room.
func (m *Mover) promise(room place, lifetime time.Duration) bool {
	return m.Book.Hold(room.pod, book.Promised, room.node, room.cards, lifetime) == nil
}

func (m *Mover) newestSibling(pod *book.Pod) time.Time {
	newest := pod.Created
	for _, other := range m.migratable() {
		if other.Controller == pod.Controller && other.Created.After(newest) {
			newest = other.Created
		}
	}
	return newest
}

// carryOut writes the journal first, so that a new leader knows of every eviction.
func (m *Mover) carryOut(ctx context.Context, p plan) error {
	m.journal.Moves = append(m.journal.Moves, p.entries...)
	var evicted []*book.Pod
	err := m.save(ctx)
	if err == nil {
		evicted, err = m.Evictor.Evict(ctx, p.pods(), "Moving", p.message)
	}
	if err != nil {
		m.Book.Locked(func() { m.undo(p, len(evicted)) })
	}
	reason := forSpeed
	if p.waiter != "" {
		reason = forRoom
	}
	m.Moves.WithLabelValues(reason).Add(float64(len(evicted)))
	if err != nil {
		return errors.Join(err, m.save(ctx))
	}
	for _, room := range p.room {
		m.Events.Event(room.pod.Reference(), corev1.EventTypeNormal, "MakingRoom",
			fmt.Sprintf("Moving %d pod(s) to other GPUs, to free room on node %s", len(evicted), room.node.Name()))
	}
	return nil
}

// undo gives up all of a plan but its first moves, which are made.
func (m *Mover) undo(p plan, made int) {
	unmade := p.entries[made:]
	m.journal.Moves = slices.DeleteFunc(m.journal.Moves, func(e entry) bool {
		return slices.ContainsFunc(unmade, func(other entry) bool { return other.Pod == e.Pod })
	})
	for _, e := range unmade {
		m.Book.Release(e.hold)
	}
	m.Book.Spare(p.pods()[made:]...)
	for _, room := range p.room {
		m.Book.ReleasePromise(room.pod.UID)
	}
}
