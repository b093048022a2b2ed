package placement

import (
	"slices"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
)

// wiring tells cheaply whether a node still has a well-linked set of empty cards, so that nodes can be
// compared. On the node that wins, [fit.BestLinked] finds the set.
type wiring struct {
	// best and now are the [reach] of all the cards and of the empty ones. They are nil if all links are alike.
	best, now []api.Link
}

func newWiring(cards []fit.Card) wiring {
	all := make([]int, len(cards))
	for index := range all {
		all[index] = index
	}
	if fit.EvenlyLinked(cards, all) {
		return wiring{}
	}
	return wiring{best: reach(cards, all)}
}

// update relies on one change only filling cards or only emptying them, so that an equal count means the same cards.
func (w *wiring) update(n *Node) {
	if w.best == nil || len(w.now) == n.empty {
		return
	}
	empty := make([]int, 0, n.empty)
	for _, card := range n.open {
		if card.isEmpty() {
			empty = append(empty, card.index)
		}
	}
	w.now = reach(n.cards, empty)
}

// loose reports whether that many empty cards would be linked at most half as well as the node allows:
// off NVLink, say, or across CPUs.
func (w *wiring) loose(size int) bool {
	return size >= 2 && size <= len(w.now) && 2*w.now[size-2] <= w.best[size-2]
}

// reach returns, at index i, the best link that any of the chosen cards has to each of i+1 others.
func reach(cards []fit.Card, chosen []int) []api.Link {
	best, links := make([]api.Link, len(chosen)), make([]api.Link, len(chosen))
	for _, a := range chosen {
		for i, b := range chosen {
			links[i] = fit.Link(cards, a, b)
		}
		slices.Sort(links)
		for i := range best {
			best[i] = max(best[i], links[len(links)-1-i])
		}
	}
	return best
}

// linksToEmpty adds up a card's links to the node's empty cards: what using it takes from later sets.
func (n *Node) linksToEmpty(index int) float64 {
	var sum api.Link
	for _, card := range n.open {
		if card.isEmpty() {
			sum += fit.Link(n.cards, index, card.index)
		}
	}
	return float64(sum)
}
