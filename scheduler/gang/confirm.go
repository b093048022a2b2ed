package gang

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// Governs reports whether the pod must wait for its gang. One that joins a running gang need not.
func (q *Queue) Governs(pod *book.Pod) bool {
	if pod.Needs.Gang == "" {
		return false
	}
	if g := q.gangs[pod.Needs.Gang]; g != nil && g.attempt != nil {
		return true
	}
	q.recount()
	g := q.gangs[pod.Needs.Gang]
	return g == nil || g.stage() != stageRunning
}

// Confirm answers the filter call of a pod that the queue governs: with its node, or with what its gang waits for.
func (q *Queue) Confirm(pod *book.Pod, offered []string) (string, error) {
	g := q.gangs[pod.Needs.Gang]
	if g == nil {
		return "", fmt.Errorf("gang %q is not in gpushare's book yet", pod.Gang.Name)
	}
	q.Heard(pod, offered)
	hold := q.book.Booking(pod.UID)
	if g.attempt == nil || g.attempt.deadline.IsZero() || g.attempt.seats[pod.UID] == nil || hold == nil {
		delete(g.calledAt, pod.UID)
		return "", errors.New(q.describe(g))
	}
	s := g.attempt.seats[pod.UID]
	if s.answer(Verdict{Err: errors.New("kube-scheduler is trying the pod again")}) {
		g.attempt.arrived--
	}
	node, cards := hold.Node, hold.Cards
	if !slices.Contains(offered, node.Name()) || !usable(hold, nobody) {
		if node, cards = q.move(g, hold, offered); node == nil {
			return "", q.refuse(g, pod, offered)
		}
	}
	s.refusedAt = time.Time{}
	return node.Name(), q.book.Hold(hold.Pod, book.Reserved, node, cards, holdLifetime)
}

// move finds one member another place, for a reason that only kube-scheduler knows, such as anti-affinity or a volume.
func (q *Queue) move(g *gang, hold *book.Booking, offered []string) (*book.Node, api.Placement) {
	var rooms []*room
	for _, name := range slices.Sorted(slices.Values(offered)) {
		if node := q.book.Node(name); node != nil {
			rooms = append(rooms, newRoom(node, g.key, freeing(func(b *book.Booking) bool { return b == hold })))
		}
	}
	if places := plan(rooms, []*book.Pod{hold.Pod}, bounds{}); len(places) == 1 {
		return places[0].room.node, places[0].cards()
	}
	return nil, nil
}

// refuse gives the member one more try. After that the gang is planned again, with this member on the nodes that it was offered.
func (q *Queue) refuse(g *gang, pod *book.Pod, offered []string) error {
	err := fmt.Errorf("no node that kube-scheduler allows member %s has room for it", pod.Name)
	delete(g.calledAt, pod.UID)
	s, now := g.attempt.seats[pod.UID], q.book.Now()
	if s.refusedAt.IsZero() {
		s.refusedAt = now
	}
	if now.Sub(s.refusedAt) < book.SchedulerLag {
		return err
	}
	offered = slices.Sorted(slices.Values(offered))
	var others []string
	for node := range q.book.Nodes() {
		if _, found := slices.BinarySearch(offered, node.Name()); !found {
			others = append(others, node.Name())
		}
	}
	delete(g.avoid, pod.UID)
	g.shun(pod.UID, others...)
	q.fail(g, err)
	return err
}
