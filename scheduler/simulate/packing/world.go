package packing

import (
	"cmp"
	"math"
	"slices"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/placement"
)

// world plays kube-scheduler's part around the placement code. Its clock is the shares that have arrived.
type world struct {
	run        Run
	cluster    *placement.Cluster
	nodes      []*placement.Node
	candidates []*placement.Node
	// leaving has the soonest departure last.
	leaving            []departure
	arrived, allocated int
}

type departure struct {
	at   int
	pod  *Pod
	node *placement.Node
}

func newWorld(run Run) *world {
	w := &world{run: run, cluster: placement.NewCluster(run.Policy)}
	for _, node := range run.Nodes {
		w.nodes = append(w.nodes, w.cluster.SetNode(node.Name, node.Host, node.Cards))
	}
	return w
}

func (w *world) offer(pod *Pod) Place {
	w.depart()
	w.arrived += pod.Share()
	node, cards := w.choose(&pod.Pod)
	if node == nil {
		return Place{Pod: pod}
	}
	node.Add(&pod.Pod, cards)
	w.allocated += pod.Share()
	if pod.Stay > 0 {
		leaves := departure{w.arrived + pod.Stay, pod, node}
		i, _ := slices.BinarySearchFunc(w.leaving, leaves, func(a, b departure) int { return cmp.Compare(b.at, a.at) })
		w.leaving = slices.Insert(w.leaving, i, leaves)
	}
	indexes := slices.Concat(node.Resolve(&pod.Pod, cards)...)
	slices.Sort(indexes)
	return Place{pod, node.Name(), slices.Compact(indexes)}
}

func (w *world) depart() {
	for last := len(w.leaving) - 1; last >= 0 && w.leaving[last].at <= w.arrived; last-- {
		gone := w.leaving[last]
		gone.node.Remove(&gone.pod.Pod)
		w.allocated -= gone.pod.Share()
		w.leaving = w.leaving[:last]
	}
}

func (w *world) choose(pod *placement.Pod) (*placement.Node, api.Placement) {
	if w.run.StockCPUOnly && pod.Share() == 0 {
		return w.stockChoice(pod), nil
	}
	w.candidates = w.candidates[:0]
	for _, node := range w.nodes {
		if node.HostFits(pod) {
			w.candidates = append(w.candidates, node)
		}
	}
	w.cluster.Observe(pod)
	node, cards, _ := w.cluster.Choose(pod, w.candidates)
	return node, cards
}

// stockChoice adds up two of kube-scheduler's default scores: least allocated, and CPU and memory in balance.
func (w *world) stockChoice(pod *placement.Pod) *placement.Node {
	var best *placement.Node
	bestScore := math.Inf(-1)
	for i, node := range w.nodes {
		if !node.HostFits(pod) {
			continue
		}
		all := w.run.Nodes[i].Host
		cpu := float64(node.Free().CPU-pod.CPU) / float64(max(all.CPU, 1))
		memory := float64(node.Free().Memory-pod.Memory) / float64(max(all.Memory, 1))
		if score := (cpu+memory)/2 - math.Abs(cpu-memory)/2; score > bestScore {
			best, bestScore = node, score
		}
	}
	return best
}
