package mover

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/speculate"
)

const (
	// patience is how long a waiting pod lets those in its way go on to their next report.
	patience = time.Minute
	// These bound the time for which a long queue keeps the book locked.
	searchesPerStep = 4
	searchAgain     = 10 * time.Second
)

// waiter is a pod, or the members that a gang must still place.
type waiter struct {
	key  string
	pods []*book.Pod
}

type waitState struct {
	// planned is since when there has been a plan, and failed when there last was none.
	planned, failed time.Time
}

// planRoom finds moves that make room for the most important waiter that they can help.
func (m *Mover) planRoom(migratable []*book.Pod) (plan, bool) {
	now, waiters := m.Book.Now(), m.waiters()
	before := m.waits
	m.waits = make(map[string]waitState, len(waiters))
	for _, w := range waiters {
		m.waits[w.key] = before[w.key]
	}
	// Those that were never tried, or have a plan, keep their order; the rest take turns.
	slices.SortStableFunc(waiters, func(a, b waiter) int { return m.waits[a.key].failed.Compare(m.waits[b.key].failed) })
	for _, w := range waiters[:min(len(waiters), searchesPerStep)] {
		state := m.waits[w.key]
		if now.Sub(state.failed) < searchAgain {
			break
		}
		p, found := m.newSearch(migratable, now).plan(w)
		if !found {
			m.waits[w.key] = waitState{failed: now}
			continue
		}
		if state.planned.IsZero() {
			state = waitState{planned: now}
		}
		m.waits[w.key] = state
		if now.Sub(state.planned) >= patience || !slices.ContainsFunc(p.moves, m.betweenReports) {
			// Other tenants read this event, so it names the waiting pod by UID.
			p.message = fmt.Sprintf("Moving to a fuller GPU: pod %s waits for this one's room", w.pods[0].UID)
			return p, true
		}
	}
	return plan{}, false
}

// betweenReports is true for a pod that is known to have work that a move would lose.
func (m *Mover) betweenReports(move place) bool {
	return slices.ContainsFunc(move.pod.Needs.Request.Containers, func(container api.ContainerRequest) bool {
		r := m.readingOf(move.pod, container.Name)
		return r.status.Reports > 0 && !speculate.JustReported(&r.status)
	})
}

// waiters returns those for which no room is held, or has been made lately, in kube-scheduler's order.
func (m *Mover) waiters() []waiter {
	groups := m.Gangs.Waiting()
	for pod := range m.Book.AllPending() {
		if pod.Needs.Gang == "" && pod.Unschedulable() != "" && pod.Invalid == nil && !pod.IsPlaceholder() && m.Book.Booking(pod.UID) == nil {
			groups[string(pod.UID)] = []*book.Pod{pod}
		}
	}
	for _, e := range m.journal.Moves {
		if m.Book.Now().Sub(e.At) < speculate.Cooldown {
			delete(groups, e.For)
		}
	}
	var waiters []waiter
	for key, members := range groups {
		if pods := slices.DeleteFunc(members, func(pod *book.Pod) bool { return !pod.UsesGPU() }); len(pods) > 0 {
			slices.SortFunc(pods, largestFirst)
			waiters = append(waiters, waiter{key, pods})
		}
	}
	slices.SortFunc(waiters, func(a, b waiter) int { return book.QueueOrder(a.pods[0], b.pods[0]) })
	return waiters
}

func largestFirst(a, b *book.Pod) int {
	return cmp.Or(cmp.Compare(b.Needs.Share(), a.Needs.Share()), cmp.Compare(a.UID, b.UID))
}
