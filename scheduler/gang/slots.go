package gang

import (
	"cmp"
	"slices"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
)

const (
	// discouragedCost makes a node that is about to be removed the last of the free ones.
	discouragedCost = 1e-3
	// hostCost is for a slot whose cards are free, but whose CPU or memory a tenant has.
	hostCost = 1
)

// openCards returns the cards that could take the pod's widest container: the cheapest first, and of those the fullest.
func (r *room) openCards(pod *book.Pod) []int {
	container, cards := pod.Needs.Request.Widest(), r.stock.Cards()
	var open []int
	for i := range cards {
		if card := &cards[i]; !r.taken[i] && card.Need(container).Within(card.Free()) && card.Serves(pod.Needs.Request, container) {
			open = append(open, i)
		}
	}
	slices.SortStableFunc(open, func(a, b int) int {
		return cmp.Or(cmp.Compare(r.cardCost(container, a), r.cardCost(container, b)), cmp.Compare(cards[b].Booked.Share, cards[a].Booked.Share))
	})
	return open
}

func (r *room) cardCost(container api.ContainerRequest, index int) float64 {
	if card, t := &r.stock.Cards()[index], r.tenancy[index]; !card.Need(container).Plus(t.load).Within(card.Free()) {
		return t.cost
	}
	return 0
}

// slots returns the cost of each further such pod that the room seems to have space for, up to most, in rising order.
// Members never share a card, so this takes no search. For a pod with several containers it can be too hopeful.
func (r *room) slots(pod *book.Pod, most int) []float64 {
	most = r.hosts(pod, placement.Host{}, most)
	container := pod.Needs.Request.Widest()
	var open []int
	if container.GPUs > 0 {
		open = r.openCards(pod)
		most = min(most, len(open)/container.GPUs)
	}
	costs, uncontested := make([]float64, most), r.hosts(pod, r.tenantHost, most)
	for i := range costs {
		for _, index := range open[i*container.GPUs : (i+1)*container.GPUs] {
			costs[i] += r.cardCost(container, index)
		}
		if i >= uncontested {
			costs[i] = max(costs[i], hostCost)
		}
		if r.node.Discourages(pod) {
			costs[i] += discouragedCost
		}
	}
	return costs
}

// fill places alike pods, in order, on the best-linked of the cheapest cards, and returns how many found room.
func (r *room) fill(pods []*book.Pod) int {
	best := r.bestCards(pods)
	for i, pod := range pods {
		if !r.put(pod, func(index int) bool { return slices.Contains(best, index) }) && !r.put(pod, func(int) bool { return true }) {
			return i
		}
	}
	return len(pods)
}

func (r *room) bestCards(pods []*book.Pod) []int {
	container, open := pods[0].Needs.Request.Widest(), r.openCards(pods[0])
	size := min(len(open), container.GPUs*len(pods))
	if size == 0 {
		return nil
	}
	dearest := r.cardCost(container, open[size-1])
	open = slices.DeleteFunc(open, func(index int) bool { return r.cardCost(container, index) > dearest })
	if r.cardCost(container, open[0]) < dearest {
		return open[:size] // Sparing a pod matters more than the best-linked set.
	}
	return fit.BestLinked(r.stock.Cards(), open, size)
}

func (r *room) put(pod *book.Pod, allowed func(card int) bool) bool {
	choice, fits := r.stock.Barring(func(card int) bool { return r.taken[card] || !allowed(card) }).BestFit(&pod.Needs)
	if !fits || !r.canHost(pod) {
		return false
	}
	r.book(pod, choice)
	r.take(choice)
	r.places = append(r.places, place{pod, r, choice})
	return true
}
