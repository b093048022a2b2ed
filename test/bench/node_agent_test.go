//go:build e2e

package bench

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// BenchmarkNodeAgent measures the agent with no container, with 100 that hold GPU memory, and then
// with two of those competing for one card's time. It also times each endpoint on the empty node and on the full one.
func BenchmarkNodeAgent(b *testing.B) {
	c := startNode(b)
	must.Succeed(b, c.Install(b.Context(), nodeGPUs, "--set=metrics.protected=true"))
	ns := NewNamespace(b, c)
	b.Run("no-containers", func(b *testing.B) { measureAgent(b, c, 0) })
	endpoints := func(b *testing.B) {
		timeAgentHTTP(b, c)
		timeDevicePlugin(b, c)
		timeSynchronize(b, c)
	}
	b.Run("endpoints-no-containers", endpoints)

	const pods, containers = 10, 10
	var builders []*PodBuilder
	for i := range pods {
		holdMemory := []string{"simgpu", "alloc", "1Gi", "hold"}
		pod := Pod(fmt.Sprint("p", i)).Share(6).Command(holdMemory...)
		for j := 1; j < containers; j++ {
			pod.Container(fmt.Sprint("c", j)).Share(6).Command(holdMemory...)
		}
		builders = append(builders, pod)
	}
	created := ns.CreateAll(builders...)
	for _, pod := range created {
		pod.AwaitReady()
	}
	b.Run("100-containers", func(b *testing.B) { measureAgent(b, c, pods*containers) })
	b.Run("endpoints-100-containers", endpoints)

	placement, err := api.ParsePlacement(created[0].Get().Annotations)
	must.Succeed(b, err)
	for _, container := range twoOnOneCard(b, placement) {
		created[0].Shell(container, "simgpu busy 100 0 >/dev/null 2>&1 &")
	}
	b.Run("100-containers-one-card-contended", func(b *testing.B) { measureAgent(b, c, pods*containers) })
}

func twoOnOneCard(b *testing.B, placement api.Placement) []string {
	b.Helper()
	tenant := map[string]string{}
	for container, cards := range placement {
		if other, taken := tenant[cards[0]]; taken {
			return []string{other, container}
		}
		tenant[cards[0]] = container
	}
	b.Fatalf("No two containers share a card in %v", placement)
	return nil
}

func measureAgent(b *testing.B, c *cluster.Cluster, containers int) {
	b.Helper()
	node := c.Nodes[0]
	agent, err := c.Agent(b.Context(), node.Name)
	must.Succeed(b, err)
	scrape := func(ctx context.Context) error {
		metrics, err := c.Scrape(ctx, agent)
		if got := strings.Count(metrics, "\ngpushare_container_memory_used_bytes{"); err == nil && got != containers {
			return fmt.Errorf("%d containers have figures, want %d", got, containers)
		}
		return err
	}
	Eventually(b, "every container's figures", scrape)

	pid, err := node.AgentPID(b.Context())
	must.Succeed(b, err)
	stat := func() procfs.ProcStat { return readStat(b, node, pid) }

	// Scrapes come as often as the chart's PodMonitor asks for them.
	const interval, intervals = 15 * time.Second, 2
	before := stat()
	for range intervals {
		must.Succeed(b, scrape(b.Context()))
		time.Sleep(interval)
	}
	b.ReportMetric(100*(stat().CPUTime()-before.CPUTime())/(intervals*interval).Seconds(), "%-of-a-core")

	b.ReportMetric(float64(stat().ResidentMemory())/(1<<20), "MiB-resident")
	b.ReportMetric(0, "ns/op")
}

func readStat(b *testing.B, node *cluster.Node, pid string) procfs.ProcStat {
	b.Helper()
	number, err := strconv.Atoi(pid)
	must.Succeed(b, err)
	processes, err := procfs.NewFS(node.Path("/proc"))
	must.Succeed(b, err)
	process, err := processes.Proc(number)
	must.Succeed(b, err)
	stat, err := process.Stat()
	must.Succeed(b, err)
	return stat
}
