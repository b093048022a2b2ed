package placement

import (
	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
)

// The weights of [Packing]; the package's comment explains each term. They were fitted by search on Alibaba's trace.
const (
	strandedByCPU        = 2
	strandedByHostMemory = 0.5
	strandedByGPUMemory  = 3
	// headroom is how many times the mean pod's CPU or memory a node must have for each free share to strand none.
	headroom = 1.5

	unusableWeight = 2
	varietyWeight  = 0.004
	scarceWeight   = 1.5

	idleCardWorth = 3
	// idleCPUPercent of a node's CPU must be free for it to be idle; the rest allows for its DaemonSets.
	idleCPUPercent = 90
	setWeight      = 0.1
	// nearlySetWeight makes a node's empty cards worth more together than apart, so that it drains as pods end.
	nearlySetWeight = 4
	// setHorizon is the demand, in shares, that is expected beyond what fills the cluster, as pods come and go.
	setHorizon = 150_000
	// maxSetPressure keeps the price of the last set finite.
	maxSetPressure = 20
	// Before any pod has arrived, priorSets of priorShares are taken to have asked for a whole node.
	priorShares, priorSets = 20_000, 2_000
)

// packing prices a place by the capacity that it makes harder to use for pods like those that have come.
type packing struct {
	host  Host
	share float64
	// sharesPerCPU and sharesPerByte turn a node's free CPU and memory into the shares that they can feed.
	sharesPerCPU, sharesPerByte float64
	// scarcity is the price of a share, by kind of card.
	scarcity []float64
	// worth is what a node's empty cards are worth, by their number.
	worth []float64
	// awkward is the cost of leaving a card with each remainder.
	awkward [api.WholeGPU + 1]float64
}

func newPacking(pod *Pod, w *workload, s *supply) *packing {
	p := &packing{
		host: pod.Host, share: float64(pod.Share()),
		sharesPerCPU:  (w.shares + 1) / (w.cpu + 1) / headroom,
		sharesPerByte: (w.shares + 1) / (w.memory + 1) / headroom,
		scarcity:      scarcity(w, s),
		worth:         worth(w, s),
	}
	// A remainder is awkward if few pods fit in it, or if the cluster has many like it already.
	for remainder, count := range s.remainders {
		p.awkward[remainder] = unusableWeight*w.unusable[remainder] + varietyWeight*float64(remainder*count)
	}
	return p
}

// scarcity prices each kind of card by how much of it the pods that can use nothing else are set to need.
func scarcity(w *workload, s *supply) []float64 {
	prices := make([]float64, len(s.sharesByKind))
	for _, picky := range w.picky {
		pressure := picky.shares / w.shares * float64(s.shares) / float64(s.sharesOn(picky.kinds)+api.WholeGPU)
		for _, kind := range picky.kinds {
			if kind < len(prices) {
				prices[kind] = min(prices[kind]+scarceWeight*pressure, scarceWeight)
			}
		}
	}
	return prices
}

// worth prices empty cards by the multi-GPU pods that they leave room for, more dearly as such room runs out.
func worth(w *workload, s *supply) []float64 {
	worth := make([]float64, max(len(s.nodesByEmpty), 2))
	largest := min(len(worth)-1, api.MaxGPUs)
	for size := 1; size <= largest; size++ {
		asked := w.sets[size]
		if size == largest {
			asked += priorSets
		}
		if asked == 0 {
			continue
		}
		expected := asked / (w.shares + priorShares) * float64(s.shares+setHorizon)
		pressure := min(expected/float64((s.sets(size)+1)*size*api.WholeGPU), maxSetPressure)
		for empty := range worth {
			inSets := empty / size * size * api.WholeGPU
			worth[empty] += setWeight * pressure * pressure * float64(inSets+nearlySetWeight*empty*empty)
		}
	}
	return worth
}

func (p *packing) node(n *Node) float64 {
	free := float64(n.freeShare)
	return p.strandedOnNode(free-p.share, n.free.Minus(p.host)) - p.strandedOnNode(free, n.free)
}

func (p *packing) strandedOnNode(shares float64, free Host) float64 {
	return strandedByCPU*stranded(shares, float64(max(free.CPU, 0))*p.sharesPerCPU) +
		strandedByHostMemory*stranded(shares, float64(max(free.Memory, 0))*p.sharesPerByte)
}

// stranded estimates how many of the free shares will go unused when another resource is enough for only fed of them.
func stranded(free, fed float64) float64 {
	short := free - fed
	if short <= 0 {
		return 0
	}
	return short * short / free
}

func (p *packing) opening(n *Node, cards int) float64 {
	var cost float64
	if isIdle(n) {
		// Even a pod with no GPU can keep the largest pods off an idle node.
		cost, cards = idleCardWorth*float64(n.empty), max(cards, 1)
	}
	return cost + p.worth[n.empty] - p.worth[n.empty-cards]
}

func isIdle(n *Node) bool {
	return n.empty > 0 && n.empty == len(n.cards) && 100*n.free.CPU >= idleCPUPercent*n.allocatable.CPU
}

func (p *packing) card(s *slot, added fit.Load) float64 {
	cost := p.scarcity[s.kind] * float64(added.Share)
	if added.Share < api.WholeGPU {
		cost += p.waste(s.roomAfter(added)) - p.waste(s.room())
	}
	return cost
}

func (p *packing) waste(r room) float64 {
	return p.awkward[r.remainder()] + strandedByGPUMemory*stranded(float64(r.share), r.memory)
}
