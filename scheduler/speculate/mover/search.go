package mover

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/preempt"
)

// maxClearings is how many nodes are tried for one pod, those with the fewest pods to move first.
const maxClearings = 4

// search tries out moves on copies of the nodes. The book must stay locked while it is used.
type search struct {
	*Mover
	// nodes are those that have cards.
	nodes []*book.Node
	// scenes are the nodes as the plan so far leaves them, and movers the pods that it may yet take from each.
	scenes map[*book.Node]scene
	movers map[*book.Node][]*book.Booking
	moves  []place
}

func (m *Mover) newSearch(migratable []*book.Pod, now time.Time) *search {
	s := &search{Mover: m, scenes: map[*book.Node]scene{}, movers: map[*book.Node][]*book.Booking{}}
	for _, node := range slices.SortedFunc(m.Book.Nodes(), book.ByName) {
		if s.scenes[node] = sceneOf(node, now); len(node.Cards()) > 0 {
			s.nodes = append(s.nodes, node)
		}
	}
	for _, pod := range migratable {
		if booking := m.Book.Booking(pod.UID); booking != nil && m.movable(booking, now) {
			s.movers[booking.Node] = append(s.movers[booking.Node], booking)
		}
	}
	return s
}

// plan finds nothing for a waiter that fits as things are: something other than room keeps it waiting.
func (s *search) plan(w waiter) (plan, bool) {
	if s.countOwn(w); !s.hasShares(w) {
		return plan{}, false
	}
	p := plan{waiter: w.key}
	for _, pod := range w.pods {
		admits := func(node *book.Node) bool { return node.Closed(pod) == nil && node.Admits(pod) }
		room, found := s.pack(s.scenes, pod, admits)
		if !found {
			if room, found = s.clear(pod, admits); !found {
				return plan{}, false
			}
		}
		p.room = append(p.room, room)
	}
	p.moves = s.moves
	return p, len(p.moves) > 0 && preempt.Overdrawn(s.Book, p.pods()) == nil
}

// countOwn gives a gang the cards that it has claimed, and closes those on which it has members.
func (s *search) countOwn(w waiter) {
	for member := range s.Book.Members(w.key) {
		switch booking := s.Book.Booking(member.UID); {
		case booking == nil || booking.Ending():
		case booking.State == book.Promised:
			s.scenes[booking.Node] = s.scenes[booking.Node].without(member, booking.Choice())
		default:
			s.scenes[booking.Node] = s.scenes[booking.Node].without(member, booking.Choice()).with(member, booking.Choice())
		}
	}
}

// hasShares spares a full cluster the search, which looks at every node for each pod: moves only gather shares that are free.
func (s *search) hasShares(w waiter) bool {
	var shares int
	for _, scene := range s.scenes {
		shares += scene.stock.FreeShare()
	}
	for _, pod := range w.pods {
		shares -= pod.Needs.Share()
	}
	return shares >= 0
}

// pack books the pod, in scenes, where it leaves its cards fullest.
func (s *search) pack(scenes map[*book.Node]scene, pod *book.Pod, allowed func(*book.Node) bool) (place, bool) {
	var (
		best   *book.Node
		chosen fit.Choice
		least  int
	)
	for _, node := range s.nodes {
		choice, fits := scenes[node].stock.BestFit(&pod.Needs)
		if free := scenes[node].free(choice); fits && (best == nil || free < least) && allowed(node) {
			best, chosen, least = node, choice, free
		}
	}
	if best == nil {
		return place{}, false
	}
	scenes[best] = scenes[best].with(pod, chosen)
	return placeOf(pod, best, chosen), true
}

func placeOf(pod *book.Pod, node *book.Node, choice fit.Choice) place {
	return place{pod, node, choice.Placement(pod.Needs.Request, node.Cards())}
}

// clear makes room for the pod on one node, if all that must leave it have somewhere to go.
func (s *search) clear(pod *book.Pod, admits func(*book.Node) bool) (place, bool) {
	var options []clearing
	for _, node := range s.nodes {
		if len(s.movers[node]) > 0 && admits(node) {
			if c, ok := s.scenes[node].clearFor(pod, s.movers[node]); ok {
				options = append(options, c)
			}
		}
	}
	slices.SortStableFunc(options, func(a, b clearing) int { return cmp.Compare(len(a.leavers), len(b.leavers)) })
	for _, c := range options[:min(len(options), maxClearings)] {
		node, scenes := c.leavers[0].Node, maps.Clone(s.scenes)
		scenes[node] = c.scene.with(pod, c.choice)
		if moves, ok := s.rehome(scenes, c.leavers); ok {
			s.scenes, s.moves = scenes, append(s.moves, moves...)
			s.movers[node] = slices.DeleteFunc(s.movers[node], func(b *book.Booking) bool { return slices.Contains(c.leavers, b) })
			return placeOf(pod, node, c.choice), true
		}
	}
	return place{}, false
}

func (s *search) rehome(scenes map[*book.Node]scene, leavers []*book.Booking) (moves []place, ok bool) {
	slices.SortFunc(leavers, func(a, b *book.Booking) int { return largestFirst(a.Pod, b.Pod) })
	for _, leaver := range leavers {
		move, found := s.pack(scenes, leaver.Pod, func(node *book.Node) bool { return s.reaches[leaver.Pod.UID].allows(leaver.Pod, node) })
		if !found {
			return nil, false
		}
		moves = append(moves, move)
	}
	return moves, true
}
