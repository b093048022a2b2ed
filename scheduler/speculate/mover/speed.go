package mover

import (
	"fmt"
	"slices"
	"time"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/speculate"
)

const (
	// A container that has had work for less than this part of the time crowds nobody, once it is past starting up.
	idleBelow   = 0.2
	startupTime = 2 * time.Minute
	// A job that waits for less than this part of the time has little to gain.
	crowdedAbove = 0.1
	// cappedAbove is the part of its compute-limit beyond which a job waits for that, and not for its neighbours.
	cappedAbove = 0.9
)

// survey is a view for the policy, with the way back to the book.
type survey struct {
	speculate.View
	pods  map[*speculate.Job]*book.Pod
	cards map[*speculate.Card]cardRef
}

type cardRef struct {
	node *book.Node
	uuid string
}

// planSpeed runs the policy with the book unlocked, and then holds the place that it chose, if that is still free.
func (m *Mover) planSpeed() (p plan, found bool) {
	if m.Policy.Rule == speculate.Off || len(m.readings) == 0 {
		return plan{}, false
	}
	var s survey
	m.Book.Locked(func() { s = m.survey() })
	s.Fits = func(job *speculate.Job, card *speculate.Card) (fits bool) {
		m.Book.Locked(func() { _, fits = m.placeOn(s.pods[job], s.cards[card]) })
		return fits
	}
	move, found := m.Policy.Next(s.View)
	if !found {
		return plan{}, false
	}
	m.Book.Locked(func() {
		var target place
		if target, found = m.placeOn(s.pods[move.Job], s.cards[move.To]); found {
			p = plan{moves: []place{target}, message: fmt.Sprintf("Moving to %s on node %s: %s", s.cards[move.To].uuid, target.node.Name(), move.Reason)}
			m.hold(&p)
		}
	})
	return p, found
}

// placeOn reports whether a pod with one container can move to the card now.
func (m *Mover) placeOn(pod *book.Pod, card cardRef) (place, bool) {
	booking := m.Book.Booking(pod.UID)
	if booking == nil || !m.movable(booking, m.Book.Now()) || !m.reaches[pod.UID].allows(pod, card.node) {
		return place{}, false
	}
	target := place{booking.Pod, card.node, api.Placement{pod.Needs.Request.Containers[0].Name: {card.uuid}}}
	return target, (card.node == booking.Node || card.node.HostFits(&pod.Needs)) && card.node.Check(&pod.Needs, target.cards) == nil
}

func (m *Mover) survey() survey {
	s := survey{pods: map[*speculate.Job]*book.Pod{}, cards: map[*speculate.Card]cardRef{}}
	s.Now, s.LastMove = m.Book.Now(), m.journal.lastMove(func(entry) bool { return true })
	for _, node := range slices.SortedFunc(m.Book.Nodes(), book.ByName) {
		for _, card := range node.Cards() {
			seen := &speculate.Card{}
			s.Cards, s.cards[seen] = append(s.Cards, seen), cardRef{node, card.UUID}
			for booking := range node.Bookings() {
				for _, container := range booking.Pod.Needs.Request.Containers {
					if container.Lifetime == api.Init || !slices.Contains(booking.Cards[container.Name], card.UUID) {
						continue
					}
					if job := m.jobOf(booking, container, s.Now); job != nil {
						seen.Jobs, s.pods[job] = append(seen.Jobs, job), booking.Pod
					}
				}
			}
		}
	}
	return s
}

// jobOf returns nil for a container that is in nobody's way.
func (m *Mover) jobOf(booking *book.Booking, container api.ContainerRequest, now time.Time) *speculate.Job {
	pod, job := booking.Pod, &speculate.Job{Share: container.Share}
	r := m.readingOf(pod, container.Name)
	if booking.Leaving(now) || (r.measured && r.running+r.waiting < idleBelow && now.Sub(pod.BoundAt) > startupTime) {
		return nil
	}
	if !r.reported {
		return job
	}
	job.Progress = &r.status
	limit := pod.Needs.Request.ComputeLimit
	capped := limit > 0 && r.running > cappedAbove*float64(limit)/api.WholeGPU
	if job.Movable = pod.Needs.Borrows && r.waiting > crowdedAbove && !capped && m.movable(booking, now); job.Movable {
		job.MovedAt = m.journal.lastMove(func(e entry) bool { return e.mayBeReplacedBy(pod) })
	}
	return job
}
