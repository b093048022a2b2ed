//go:build e2e

package bench

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// BenchmarkNodeContainerStart reports what gpushare adds to the start of a container. The kubelet starts a pod's
// containers one after another, so the time between two starts spans the device plugin, the hook, and runc's work
// on the added mounts. A machine's pace drifts by more than that, so each round has both baselines: the chart
// uninstalled, and installed with the agent stopped, and so dropped by the runtime.
func BenchmarkNodeContainerStart(b *testing.B) {
	const rounds = 5
	c := startNode(b)
	ns, node := NewNamespace(b, c), c.Nodes[0]
	cases := map[string]*startTimes{"baseline-uninstalled": {}, "baseline-disconnected": {}, "without-share": {}, "with-share": {}}
	for range rounds {
		cases["baseline-uninstalled"].add(b, node, ns, 0)
		must.Succeed(b, c.Install(b.Context(), nodeGPUs))
		cases["without-share"].add(b, node, ns, 0)
		cases["with-share"].add(b, node, ns, 10)
		signalAgent(b, node, "STOP")
		cases["baseline-disconnected"].add(b, node, ns, 0)
		signalAgent(b, node, "CONT")
		uninstall(b, c)
		cases["baseline-uninstalled"].add(b, node, ns, 0)
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		b.Run(name, cases[name].report)
	}
}

// startTimes has the times from one start to the next, and those of the runtime's calls that reach the hook.
type startTimes struct {
	whole, roundMedians []time.Duration
	create, start       []time.Duration
}

func (t *startTimes) add(b *testing.B, node *cluster.Node, ns *Namespace, share int) {
	b.Helper()
	const timed = 20
	pod := Pod("p").Tolerant().Command("sleep", "1000")
	for i := range timed {
		pod.Container(fmt.Sprint("c", i)).Command("sleep", "1000")
		if share > 0 {
			pod.Share(share)
		}
	}
	ns.Run(pod)
	between := func(from, to []time.Time) (spans []time.Duration) {
		for i := 1; i <= timed; i++ {
			spans = append(spans, to[len(to)-i].Sub(from[len(from)-i]))
		}
		return spans
	}
	started := logTimes(b, node, `StartContainer for .* returns successfully`)
	whole := between(started[:len(started)-1], started)
	t.whole, t.roundMedians = append(t.whole, whole...), append(t.roundMedians, median(whole))
	t.create = append(t.create, between(logTimes(b, node, `CreateContainer within sandbox \S+ for container`), logTimes(b, node, `CreateContainer .* returns container id`))...)
	t.start = append(t.start, between(logTimes(b, node, `(?m:StartContainer for \S+$)`), started)...)
	ns.DeletePods()
}

func (t *startTimes) report(b *testing.B) {
	reportTime(b, median(t.whole), "")
	reportTime(b, slices.Min(t.roundMedians), "-best-round")
	reportTime(b, slices.Max(t.roundMedians), "-worst-round")
	reportTime(b, median(t.create), "-CreateContainer")
	reportTime(b, median(t.start), "-StartContainer")
}

func signalAgent(b *testing.B, node *cluster.Node, signal string) {
	b.Helper()
	pid, err := node.AgentPID(b.Context())
	must.Succeed(b, err)
	must.Succeed(b, node.Signal(b.Context(), signal, pid))
}

func uninstall(b *testing.B, c *cluster.Cluster) {
	b.Helper()
	_, err := c.Helm(b.Context(), "uninstall", cluster.Release)
	must.Succeed(b, err)
	// The last sweep would linger for minutes.
	must.Succeed(b, c.Client.AppsV1().Deployments(cluster.Namespace).DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	Eventually(b, "gpushare's pods to end", func(ctx context.Context) error {
		pods, err := c.Client.CoreV1().Pods(cluster.Namespace).List(ctx, metav1.ListOptions{})
		if err == nil && len(pods.Items) > 0 {
			return fmt.Errorf("%d are left", len(pods.Items))
		}
		return err
	})
	// The next leader would wait for the lease to expire.
	must.Succeed(b, c.Client.CoordinationV1().Leases(cluster.Namespace).DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}

// logTimes returns when containerd logged each line that matches. Its log is exact to the nanosecond, and a pod's status has only seconds.
func logTimes(b *testing.B, node *cluster.Node, pattern string) (times []time.Time) {
	b.Helper()
	log, err := node.Log("containerd")
	must.Succeed(b, err)
	for _, match := range regexp.MustCompile(`time="([^"]+)".*`+pattern).FindAllStringSubmatch(log, -1) {
		at, err := time.Parse(time.RFC3339Nano, match[1])
		must.Succeed(b, err)
		times = append(times, at)
	}
	return times
}
