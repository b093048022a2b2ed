package gang

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/scheduler/book"
)

// Waiting returns, for each gang that lacks only room, the members without which it cannot start.
// Any place that one of them has in the book is a claim.
func (q *Queue) Waiting() map[string][]*book.Pod {
	q.recount()
	waiting := map[string][]*book.Pod{}
	for _, g := range q.unsettled {
		if g.stage() == stageWaiting {
			waiting[g.key] = slices.Clone(g.smallest())
		}
	}
	return waiting
}

// RoomMade says that pods are being moved for the gang. Its claim may cover the cards that they go to,
// so it is given up: the next round stakes it on those that they leave.
func (q *Queue) RoomMade(gang string) {
	if q.claimant != nil && q.claimant.key == gang {
		q.dropClaim()
	}
}

// IdleShares returns the shares that no pod uses and none can have, because they are claimed or kept for a replacement.
func (q *Queue) IdleShares() (idle int) {
	var kept []types.UID
	if q.claimant != nil {
		kept = slices.Clone(q.claimant.claim.members)
	}
	for _, g := range q.unsettled {
		kept = append(kept, g.vacancies...)
	}
	seen := map[*book.Node]bool{}
	for _, uid := range kept {
		if hold := q.book.Booking(uid); hold != nil && !seen[hold.Node] {
			seen[hold.Node] = true
			idle += sharesFreed(hold.Node, func(b *book.Booking) bool { return slices.Contains(kept, b.Pod.UID) })
		}
	}
	return idle
}
