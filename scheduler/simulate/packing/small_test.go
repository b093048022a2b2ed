package packing

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/placement"
	"gpushare.io/gpushare/scheduler/simulate/report"
	"gpushare.io/gpushare/scheduler/simulate/trial"
	"gpushare.io/gpushare/test/must"
)

// scenario is a random sample of the trace's nodes, under one of its pod lists.
type scenario struct {
	list string
	// anySizes redraws the share and GPU memory of every one-GPU pod.
	anySizes bool
	// departures lets 500% of capacity arrive, and each pod stay for a random time in which 100% arrives on average.
	departures bool
	size       int
}

// BenchmarkAgainstBestFit fails if packing leaves more unallocated than best-fit in any scenario, or places
// fewer multi-GPU pods of the default list. It marks the other lists' rows where it places fewer.
func BenchmarkAgainstBestFit(b *testing.B) {
	table := report.Table{
		Title:  "Packing against best-fit on samples of the nodes; with departures, unallocated is the mean from 200% to 500% load",
		Header: []string{"LIST", "ANY SIZES", "DEPARTURES", "NODES", "SEEDS", "UNALLOCATED AT 100%", "AT 130%", "MULTI-GPU PODS PLACED", ""},
	}
	for _, s := range []scenario{
		{list: "default"}, {list: "default", departures: true},
		{list: "default", anySizes: true}, {list: "default", anySizes: true, departures: true},
		{list: "gpushare100"}, {list: "gpuspec33"}, {list: "multigpu50"}, {list: "cpu250"},
	} {
		nodes, pods := readTrace(b, s.list)
		for _, s.size = range []int{10, 25, 120} {
			// Small clusters see few multi-GPU pods in a run, so they need many runs.
			seeds := 9000 / s.size
			packing, bestFit := s.measure(b, nodes, pods, placement.Packing, seeds), s.measure(b, nodes, pods, placement.BestFit, seeds)
			row := []string{s.list, fmt.Sprint(s.anySizes), fmt.Sprint(s.departures), fmt.Sprint(s.size), fmt.Sprint(seeds)}
			row = append(row, packing.against(bestFit, s.departures)...)
			table.Rows = append(table.Rows, row)
			if packing.at100 > bestFit.at100 || packing.at130 > bestFit.at130 || s.list == "default" && packing.multiGPU < bestFit.multiGPU {
				b.Errorf("packing is worse than best-fit: %v", row)
			}
		}
	}
	must.Succeed(b, table.Write(os.Stdout))
}

type score struct {
	at100, at130, multiGPU float64
}

func (s score) against(other score, departures bool) []string {
	pair := func(a, b float64) string { return fmt.Sprintf("%.2f against %.2f", a, b) }
	cells := []string{pair(s.at100, other.at100), pair(s.at130, other.at130), pair(s.multiGPU, other.multiGPU), ""}
	if departures {
		cells[1] = "-"
	}
	if s.multiGPU < other.multiGPU {
		cells[3] = "fewer"
	}
	return cells
}

func (s scenario) measure(b *testing.B, nodes []Node, pods []Pod, policy placement.Policy, seeds int) score {
	b.Helper()
	runs, err := trial.All(b.Context(), seeds, func(ctx context.Context, i int) (Figures, error) {
		run := s.draw(nodes, pods, uint64(i+1))
		run.Policy = policy
		outcome, err := run.Play(ctx, func(float64) {})
		return measure(run, outcome), err
	})
	must.Succeed(b, err)
	figures := mean(runs)
	if !s.departures {
		return score{*figures.UnallocatedAt100, figures.Unallocated, figures.MultiGPUPlaced}
	}
	var steady float64
	for _, unallocated := range figures.UnallocatedByLoad[200:500] {
		steady += unallocated / 300
	}
	return score{at100: steady, multiGPU: figures.MultiGPUPlaced}
}

func (s scenario) draw(nodes []Node, pods []Pod, seed uint64) Run {
	random := rand.New(rand.NewPCG(seed, 1))
	var run Run
	for _, i := range random.Perm(len(nodes))[:s.size] {
		run.Nodes = append(run.Nodes, nodes[i])
	}
	if s.anySizes {
		run.Nodes, pods = withCardMemory(run.Nodes), withAnySizes(pods, random)
	}
	if !s.departures {
		run.Pods = AtLoad(pods, run.Nodes, 130, seed)
		return run
	}
	run.Pods = AtLoad(pods, run.Nodes, 500, seed)
	for i := range run.Pods {
		run.Pods[i].Stay = 1 + int(random.ExpFloat64()*float64(Capacity(run.Nodes)))
	}
	return run
}

// withCardMemory gives each model its usual size. The trace does not say what G2 and G3 are, so theirs are made up.
func withCardMemory(nodes []Node) []Node {
	gibibytes := map[string]int64{"P100": 16, "T4": 16, "V100M16": 16, "A10": 24, "V100M32": 32, "G2": 32, "G3": 80}
	for i := range nodes {
		nodes[i].Cards = slices.Clone(nodes[i].Cards)
		for j, card := range nodes[i].Cards {
			nodes[i].Cards[j].Memory = gibibytes[card.Model] << 30
		}
	}
	return nodes
}

// withAnySizes draws shares from 1 to 100 and, for three pods in four, an unrelated GPU memory up to 24 GiB.
// CPU and host memory follow the share.
func withAnySizes(pods []Pod, random *rand.Rand) []Pod {
	pods = slices.Clone(pods)
	for i := range pods {
		pod := &pods[i]
		if len(pod.Request.Containers) == 0 || pod.Request.Containers[0].GPUs > 1 {
			continue
		}
		container := api.ContainerRequest{GPUs: 1, Share: 1 + random.IntN(api.WholeGPU)}
		if random.IntN(4) > 0 {
			container.Memory = (512 + random.Int64N(24<<10-511)) * mebibyte
		}
		was, is := int64(pod.Share()), int64(container.Share)
		pod.Host = placement.Host{CPU: pod.CPU * is / was, Memory: pod.Memory * is / was}
		pod.Request.Containers = []api.ContainerRequest{container}
	}
	return pods
}
