package placement

import (
	"cmp"
	"errors"
	"slices"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
)

// ErrGangCard says that a pod would fit but for the other members of its gang.
var ErrGangCard = errors.New("the GPUs with room hold other members of its gang")

type rankedNode struct {
	node *Node
	cost float64
}

// Choose returns the best candidate and the pod's cards there, and books nothing.
// It refuses a candidate only for its cards: the caller judges the rest, as with [Node.HostFits].
// Among equals the earliest candidate wins.
func (c *Cluster) Choose(pod *Pod, candidates []*Node) (*Node, api.Placement, bool) {
	d := c.decide(pod)
	var best rankedNode
	for _, node := range candidates {
		if cost, possible := d.cost(node); possible && (best.node == nil || cost < best.cost) {
			best = rankedNode{node, cost}
		}
	}
	if best.node == nil {
		return nil, nil, false
	}
	if placement, fits := d.try(best.node); fits {
		return best.node, placement, true
	}
	return d.search(candidates)
}

// search is for a pod whose containers each fit the cheapest node, but not together.
func (d *decision) search(candidates []*Node) (*Node, api.Placement, bool) {
	var ranked []rankedNode
	for _, node := range candidates {
		if cost, possible := d.cost(node); possible && !d.ruledOut(node) {
			ranked = append(ranked, rankedNode{node, cost})
		}
	}
	slices.SortStableFunc(ranked, func(a, b rankedNode) int { return cmp.Compare(a.cost, b.cost) })
	for _, next := range ranked {
		if placement, fits := d.try(next.node); fits {
			return next.node, placement, true
		}
	}
	return nil, nil, false
}

// Fitting returns the candidates whose cards can take the pod.
func (c *Cluster) Fitting(pod *Pod, candidates []*Node) []*Node {
	d := c.decide(pod)
	return slices.DeleteFunc(slices.Clone(candidates), func(n *Node) bool { return !d.fits(n) })
}

func (d *decision) fits(n *Node) bool {
	if _, possible := d.cost(n); !possible || len(d.asks) <= 1 {
		return possible
	}
	_, fits := d.try(n)
	return fits
}

// Place chooses the pod's cards on this node, and books nothing. The error is a [fit.Shortage] or [ErrGangCard].
func (n *Node) Place(pod *Pod) (api.Placement, error) { return n.cluster.decide(pod).place(n) }

func (d *decision) place(n *Node) (api.Placement, error) {
	request, members := d.pod.Request, d.members[n]
	cards := n.cards
	if members != nil {
		cards = n.Barring(func(index int) bool { return members[index] > 0 }).cards
	}
	replicas, opening := d.replicas[n], d.prices.opening(n, min(1, n.empty))-d.prices.opening(n, 0)
	choice, err := fit.Place(request, cards, func(index int, card *fit.Card, added fit.Load) float64 {
		s := n.slot(index, card)
		return offer{d.cardCost(&s, added, replicas), s.isEmpty()}.with(opening + brokenLinkCost*n.linksToEmpty(index))
	})
	if err == nil {
		return choice.Placement(request, cards), nil
	}
	if members != nil {
		if _, err = fit.Place(request, n.cards, fit.BestFit); err == nil {
			err = ErrGangCard
		}
	}
	return nil, err
}

// Check reports why the pod, which is not booked, cannot have those cards now.
func (n *Node) Check(pod *Pod, placement api.Placement) error {
	choice := n.Resolve(pod, placement)
	if members := n.cluster.gangs[pod.Gang][n]; members != nil {
		if slices.ContainsFunc(slices.Concat(choice...), func(index int) bool { return members[index] > 0 }) {
			return ErrGangCard
		}
	}
	return fit.Check(pod.Request, choice, n.cards)
}
