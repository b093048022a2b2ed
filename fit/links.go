package fit

import (
	"cmp"
	"slices"

	"gpushare.io/gpushare/api"
)

// maxAllocatorCards bounds go-gpuallocator's search, which tries every partition: millions for 16 cards.
const maxAllocatorCards = 8

// Link returns the connection between two cards, the same from either end.
func Link(cards []Card, a, b int) api.Link {
	links, far := cards[min(a, b)].Links, max(a, b)
	if a == b || far >= len(links) {
		return 0
	}
	return links[far]
}

// BestLinked returns the indexes, in order, of the size best-connected candidates.
// Where links make no difference, earlier candidates win.
func BestLinked(cards []Card, candidates []int, size int) []int {
	if size > 1 && size < len(candidates) && !EvenlyLinked(cards, candidates) {
		candidates = allocate(cards, nearest(cards, candidates, size, max(size, maxAllocatorCards)), size)
	}
	return slices.Sorted(slices.Values(candidates[:size]))
}

// EvenlyLinked reports whether every pair of the indexed cards has the same connection.
func EvenlyLinked(cards []Card, indexes []int) bool {
	for i, a := range indexes {
		if slices.ContainsFunc(indexes[:i], func(b int) bool { return Link(cards, a, b) != Link(cards, indexes[0], indexes[1]) }) {
			return false
		}
	}
	return true
}

// nearest keeps at most n candidates: the best set of size that any one card and its closest neighbours make,
// and then that card's next closest.
func nearest(cards []Card, candidates []int, size, n int) []int {
	if len(candidates) <= n {
		return candidates
	}
	var best []int
	for i, centre := range candidates {
		around := slices.Concat([]int{centre}, candidates[:i], candidates[i+1:])
		slices.SortStableFunc(around[1:], func(a, b int) int { return cmp.Compare(Link(cards, centre, b), Link(cards, centre, a)) })
		if best == nil || linkScore(cards, around[:size]) > linkScore(cards, best[:size]) {
			best = around
		}
	}
	return best[:n]
}

// linkScore adds up the connections within a set of cards.
func linkScore(cards []Card, set []int) api.Link {
	var score api.Link
	for i, a := range set {
		for _, b := range set[:i] {
			score += Link(cards, a, b)
		}
	}
	return score
}
