//go:build e2e

package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"gpushare.io/gpushare/api"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// printer writes 100 lines of 120 bytes each second. It goes by the clock, so that it keeps its rate on a busy machine.
const printer = `exec awk 'BEGIN { for (start = systime(); ; ) {
	for (; n < 100 * (systime() - start + 1); n++)
		printf "Epoch 3 [%7d/9000000] - 4.00it/s - lr: 3.0e-04 - grad_norm: 1.2345 - accuracy: 0.9123 - train_loss: %.8f\n", n, 1 / (1 + n)
	fflush(); system("sleep 1")
} }'`

// BenchmarkNodeProgress measures the agent while 100 containers each print 100 lines a second: with no metric to follow,
// with one that is in every line, and with one that is in none, for which the agent looks at every word.
func BenchmarkNodeProgress(b *testing.B) {
	const pods, containersPerPod, span = 25, 4, 20 * time.Second
	c := startNode(b)
	must.Succeed(b, c.Install(b.Context(), nodeGPUs))
	ns, node := NewNamespace(b, c), c.Nodes[0]
	var builders []*PodBuilder
	for i := range pods {
		pod := Pod(fmt.Sprint("p", i)).Share(6).Command("sh", "-c", printer)
		for j := 1; j < containersPerPod; j++ {
			pod.Container(fmt.Sprint("c", j)).Share(6).Command("sh", "-c", printer)
		}
		builders = append(builders, pod)
	}
	for _, pod := range ns.CreateAll(builders...) {
		pod.AwaitReady()
	}
	agent, err := c.Agent(b.Context(), node.Name)
	must.Succeed(b, err)
	pid, err := node.AgentPID(b.Context())
	must.Succeed(b, err)

	for _, load := range []struct {
		name, metric      string
		followed, reading int
	}{
		{"baseline", "", 0, 0},
		{"found", "train_loss", pods * containersPerPod, pods * containersPerPod},
		{"not-found", "reward", pods * containersPerPod, 0},
	} {
		if load.metric != "" {
			_, err := c.Kubectl(b.Context(), "--namespace", ns.Name, "annotate", "pods", "--all", "--overwrite", api.AnnotationProgress+"="+load.metric)
			must.Succeed(b, err)
		}
		Eventually(b, "the agent to follow every container", func(ctx context.Context) error {
			metrics, err := c.Scrape(ctx, agent)
			followed, reading := strings.Count(metrics, "\ngpushare_container_progress_reports_total{"), strings.Count(metrics, "\ngpushare_container_progress_value{")
			if err == nil && (followed != load.followed || reading != load.reading) {
				return fmt.Errorf("it follows %d, and has a value of %d", followed, reading)
			}
			return err
		})
		before := readStat(b, node, pid)
		time.Sleep(span)
		b.ReportMetric(100*(readStat(b, node, pid).CPUTime()-before.CPUTime())/span.Seconds(), "%-of-a-core-"+load.name)
	}
	b.ReportMetric(float64(readStat(b, node, pid).ResidentMemory())/(1<<20), "MiB-resident")
}
