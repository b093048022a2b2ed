//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/gpu"
	"gpushare.io/gpushare/gpu/simulated"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func TestSharesAndCapsDivideACard(t *testing.T) {
	onOneRuntime(t)
	node := local.Nodes[0]
	ns := NewNamespace(t, local)
	inventory, err := node.Inventory(t.Context())
	must.Succeed(t, err)
	card := inventory.Cards[0].UUID
	busy := func(name string, share int) *Workload {
		onCard := api.Placement{Main: {card}}.Encode()
		return ns.Run(Pod(name).Share(share).BoundTo(node.Name).Annotate(api.AnnotationPlacement, onCard).Simgpu("busy 100 0"))
	}
	small, large := busy("small", 10), busy("large", 30)
	awaitSplit(t, node, card, 25, 75)
	awaitRunningPart(t, large, 0.75)

	_, err = local.Kubectl(t.Context(), "-n", ns.Name, "annotate", "pod", large.Name, api.AnnotationComputeLimit+"=40")
	must.Succeed(t, err)
	awaitSplit(t, node, card, 40, 60)

	// A stopped agent is as good as dead, and is not replaced. The cap holds, and the two pods share
	// the capped one's 40% by time slices.
	pid, err := node.AgentPID(t.Context())
	must.Succeed(t, err)
	func() {
		must.Succeed(t, node.Signal(t.Context(), "STOP", pid))
		defer func() { must.Succeed(t, node.Signal(t.Context(), "CONT", pid)) }()
		awaitSplit(t, node, card, 20, 80)
	}()

	must.Succeed(t, killAgent(t.Context(), node))
	must.Succeed(t, local.AwaitGPUShare(t.Context()))
	awaitSplit(t, node, card, 40, 60)
	small.Delete()
	awaitSplit(t, node, card, 40)
}

// awaitSplit judges by the simulated driver's own books. It compares the processes' parts in rising order.
func awaitSplit(t *testing.T, node *cluster.Node, card string, want ...float64) {
	t.Helper()
	driver, err := simulated.Open("", node.DriverRoot())
	must.Succeed(t, err)
	defer driver.Close()
	Eventually(t, fmt.Sprint("the card's time to be split ", want), func(context.Context) error {
		usage, err := driver.Usage(card, time.Now().Add(-800*time.Millisecond))
		if err != nil {
			return err
		}
		slices.SortFunc(usage.Processes, func(a, b gpu.Process) int { return cmp.Compare(a.Busy, b.Busy) })
		near := func(p gpu.Process, percent float64) bool { return math.Abs(100*p.Busy-percent) <= 3 }
		if !slices.EqualFunc(usage.Processes, want, near) {
			return fmt.Errorf("its processes are %+v", usage.Processes)
		}
		return nil
	})
}

// awaitRunningPart compares the compute and throttled counters with each other, since they move only once a second.
func awaitRunningPart(t *testing.T, pod *Workload, want float64) {
	t.Helper()
	before, err := pod.Metrics(t.Context(), Main)
	must.Succeed(t, err)
	awaitMetrics(t, pod, func(now map[string]float64) error {
		ran := now["compute_seconds_total"] - before["compute_seconds_total"]
		waited := now["throttled_seconds_total"] - before["throttled_seconds_total"]
		if ran+waited < 1.5 || math.Abs(ran/(ran+waited)-want) > 0.05 {
			return fmt.Errorf("it ran for %.2f s and was paused for %.2f s", ran, waited)
		}
		return nil
	})
}
