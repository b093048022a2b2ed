//go:build e2e

package bench

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func shellFor(b *testing.B, c *cluster.Cluster, rounds int) shell {
	return shell{rounds, []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + b.TempDir()}}
}

// BenchmarkCommandsSmall times the commands that read a cluster on one real node, with protected metrics.
// The baselines, here and at scale, are kubectl showing the same objects.
func BenchmarkCommandsSmall(b *testing.B) {
	c := startNode(b)
	sh := shellFor(b, c, 5)
	sh.time(b, "doctor-before-install", gpushare+"doctor", "gpushare is not installed. 0 failures")
	must.Succeed(b, c.Install(b.Context(), nodeGPUs, "--set=metrics.protected=true"))
	ns := NewNamespace(b, c)
	for _, pod := range ns.CreateAll(Pod("running").Share(50).Simgpu("alloc 1Gi hold"), Pod("other").Share(25).Simgpu("alloc 1Gi hold")) {
		pod.AwaitLog(Main, "holding")
	}
	ns.Create(Pod("waiting").Share(10).Memory("100Gi"))

	sh.time(b, "baseline-get-all", kubectl+"get nodes,pods -A", "pod/other")
	sh.time(b, "baseline-describe-node", kubectl+"describe node node1", "Allocated resources")
	sh.time(b, "baseline-describe-pod", kubectl+"describe pod running -n "+ns.Name, "Containers:")
	sh.time(b, "top", gpushare+"top", "2 pods on 8 GPUs")
	sh.time(b, "top-namespace", gpushare+"top -n "+ns.Name, "2 pods with 75 shares")
	sh.time(b, "top-one-node", gpushare+"top node1", "2 pods on 8 GPUs")
	sh.time(b, "top-json", gpushare+"top -o json", `"pod": "other"`)
	sh.time(b, "explain-running", gpushare+"explain running -n "+ns.Name, "Peak")
	sh.time(b, "explain-waiting", gpushare+"explain waiting -n "+ns.Name, "20Gi short")
	sh.time(b, "doctor", gpushare+"doctor", "0 failures")
	sh.time(b, "simulate-packing", gpushare+"simulate packing", "3 pods")
	sh.time(b, "sweep-no-node", gpushare+"sweep", "Swept 0")
}

// BenchmarkCommandsAtScale has a real API server list the objects and relay each scrape. The nodes have no kubelets,
// and one server stands in for their agents. The large cluster has fewer pods a node, as creating them is slow.
func BenchmarkCommandsAtScale(b *testing.B) {
	for _, size := range []struct{ nodes, podsPerNode, rounds int }{{100, 16, 5}, {5000, 4, 3}} {
		b.Run(fmt.Sprint(size.nodes, "-nodes"), func(b *testing.B) {
			c := startStandInCluster(b, size.nodes, size.podsPerNode)
			sh, once, pods := shellFor(b, c.Cluster, size.rounds), shellFor(b, c.Cluster, 1), size.nodes*size.podsPerNode
			ready := fmt.Sprintf("The agent is ready (node-0, node-1, node-10 and %d more)", size.nodes-3)

			once.time(b, "baseline-get-all", kubectl+"get nodes,pods -A", "pod/pod-7-0")
			sh.time(b, "baseline-describe-node", kubectl+"describe node node-7", "Allocated resources")
			sh.time(b, "baseline-describe-pod", kubectl+"describe pod pod-7-0", "Containers:")
			b.Run("baseline-relay-every-scrape", func(b *testing.B) {
				reportTime(b, median(timeEach(b, size.rounds, func() error { return c.relayScrapes(b, size.nodes) })), "")
			})
			sh.time(b, "top", gpushare+"top", fmt.Sprintf("%d pods on %d GPUs", pods, size.nodes*nodeGPUs))
			sh.time(b, "top-namespace", gpushare+"top -n default", fmt.Sprintf("%d pods with", pods))
			sh.time(b, "top-one-node", gpushare+"top node-7", "1.0/")
			sh.time(b, "top-two-nodes", gpushare+"top node-7 node-8", "of 2 nodes", "1.0/")
			sh.time(b, "top-json", gpushare+"top -o json", `"memoryBytes": 1073741824`)
			sh.time(b, "explain-running", gpushare+"explain pod-7-0", "Peak 1Gi")
			sh.time(b, "explain-waiting", gpushare+"explain waiting", fmt.Sprint(size.nodes-3, " more: needs"))
			sh.time(b, "doctor", gpushare+"doctor", ready)
			sh.time(b, "doctor-every-agent", gpushare+"doctor --limit 0", ready)
			sh.time(b, "simulate-packing", gpushare+"simulate packing", fmt.Sprint(pods+1, " pods"))
			sh.time(b, "sweep-no-node", gpushare+"sweep", "Swept 0")

			must.Succeed(b, c.client.CoreV1().Pods(cluster.Namespace).DeleteCollection(b.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
			b.Run("baseline-patch-every-node", func(b *testing.B) {
				reportTime(b, timeEach(b, 1, func() error { return c.patchNodes(b, size.nodes) })[0], "")
			})
			once.time(b, "sweep-every-node", gpushare+"sweep", fmt.Sprint("Swept ", size.nodes))
		})
	}
}

// relayScrapes is the least that asking every agent can cost: it looks nothing up, and parses nothing.
func (c controlPlane) relayScrapes(b *testing.B, nodes int) error {
	return atOnce(64, nodes, func(n int) error {
		_, err := c.client.CoreV1().Pods(cluster.Namespace).ProxyGet("", fmt.Sprint("agent-", n), "9400", "metrics", nil).DoRaw(b.Context())
		return err
	})
}

func (c controlPlane) patchNodes(b *testing.B, nodes int) error {
	return atOnce(16, nodes, func(n int) error {
		patch := []byte(`{"status":{"capacity":{"example.com/other":"1"}}}`)
		_, err := c.client.CoreV1().Nodes().Patch(b.Context(), fmt.Sprint("node-", n), types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}
