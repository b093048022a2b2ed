package placement

import (
	"cmp"
	"slices"

	"gpushare.io/gpushare/api"
)

const (
	// decay makes a pod count half as much after some 2,800 more have arrived.
	decay = 1 - 1.0/4096
	// forgotten is where a fading sum becomes zero.
	forgotten = 0.01
	// maxPicky bounds what users' lists of models can add to each decision.
	maxPicky = 64
)

// workload is what [Packing] has learned: sums over the GPU pods that have arrived, the recent ones counting most.
type workload struct {
	shares, cpu, memory float64
	// sets is the shares asked for as several whole cards, by their number.
	sets [api.MaxGPUs + 1]float64
	// parts is the shares asked for as a part of a card, by the size of the part.
	parts [api.WholeGPU]float64
	// unusable is, for each remainder of a card, how much of it is likely to stay unused.
	unusable [api.WholeGPU + 1]float64
	picky    []pickyDemand
}

// pickyDemand is the shares asked for by pods that can run only on some kinds of card.
type pickyDemand struct {
	kinds  []int
	shares float64
}

func (w *workload) observe(pod *Pod, hardware *hardware) {
	if pod.Share() == 0 {
		return
	}
	w.fade()
	shares := float64(pod.Share())
	w.shares, w.cpu, w.memory = w.shares+shares, w.cpu+float64(pod.CPU), w.memory+float64(pod.Memory)
	container := pod.Request.Widest()
	switch {
	case container.Share < api.WholeGPU:
		w.parts[container.Share] += shares
		w.rateRemainders()
	case container.GPUs > 1:
		w.sets[container.GPUs] += shares
	}
	if kinds, all := hardware.accepted(pod.Request, container); !all && len(kinds) > 0 {
		w.addPicky(kinds, shares)
	}
}

func (w *workload) fade() {
	w.shares, w.cpu, w.memory = faded(w.shares), faded(w.cpu), faded(w.memory)
	for size := range w.sets {
		w.sets[size] = faded(w.sets[size])
	}
	for share := range w.parts {
		w.parts[share] = faded(w.parts[share])
	}
	for i := range w.picky {
		w.picky[i].shares = faded(w.picky[i].shares)
	}
}

// rateRemainders weighs each remainder by the chance that eight parts, drawn by demand, are all too large for it.
func (w *workload) rateRemainders() {
	var all float64
	for _, shares := range w.parts {
		all += shares
	}
	larger := all
	for remainder, shares := range w.parts {
		larger -= shares
		chance := larger / all
		for range 3 {
			chance *= chance
		}
		w.unusable[remainder] = float64(remainder) * chance
	}
}

func (w *workload) addPicky(kinds []int, shares float64) {
	if i := slices.IndexFunc(w.picky, func(p pickyDemand) bool { return slices.Equal(p.kinds, kinds) }); i >= 0 {
		w.picky[i].shares += shares
		return
	}
	if len(w.picky) == maxPicky {
		slices.SortFunc(w.picky, func(a, b pickyDemand) int { return cmp.Compare(b.shares, a.shares) })
		w.picky = w.picky[:maxPicky-1]
	}
	w.picky = append(w.picky, pickyDemand{kinds, shares})
}

func faded(sum float64) float64 {
	if sum < forgotten {
		return 0
	}
	return sum * decay
}
