//go:build e2e

package bench

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	nodebook "gpushare.io/gpushare/deviceplugin/book"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/monitor"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

const standInShare = 40

// startStandInCluster makes nodes node-N, each with an agent's pod and the pods pod-N-M, and one pod that fits nowhere.
func startStandInCluster(b *testing.B, nodes, podsPerNode int) controlPlane {
	b.Helper()
	c := startControlPlane(b)
	Eventually(b, "the namespace", func(ctx context.Context) error { return c.CheckNamespace(ctx, cluster.Namespace) })
	must.Succeed(b, c.ControlPlane.StopService(b.Context(), "kube-controller-manager"))
	serveAgents(b, c.Cluster, nodes, podsPerNode)

	core := c.client.CoreV1()
	create := func(pod *objecttest.PodBuilder) (*corev1.Pod, error) {
		object := pod.Object()
		object.UID, object.Spec.AutomountServiceAccountToken = "", new(false)
		return core.Pods(object.Namespace).Create(b.Context(), object, metav1.CreateOptions{})
	}
	_, err := create(objecttest.Pod("waiting", 10).Memory(2*objecttest.CardMemory).Label(api.LabelTenant, "true"))
	must.Succeed(b, err)
	inParallel(b, nodes*podsPerNode, func(i int) error {
		n, m := i/podsPerNode, i%podsPerNode
		_, err := create(objecttest.Pod(fmt.Sprintf("pod-%d-%d", n, m), standInShare).On(fmt.Sprint("node-", n), m%nodeGPUs).Label(api.LabelTenant, "true"))
		return err
	})
	inParallel(b, nodes, func(n int) error {
		node := withCloudLabels(objecttest.Node(fmt.Sprint("node-", n), nodeGPUs).Object())
		if _, err := core.Nodes().Create(b.Context(), node, metav1.CreateOptions{}); err != nil {
			return err
		}
		agent, err := create(objecttest.Pod(fmt.Sprint("agent-", n), 0).On(node.Name).
			Label("app.kubernetes.io/name", "gpushare").Label("app.kubernetes.io/component", "agent").With(func(pod *corev1.Pod) {
			pod.Namespace = cluster.Namespace
			pod.Spec.Containers = []corev1.Container{{Name: "agent", Image: "none", Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: 9400}}}}
		}))
		if err != nil {
			return err
		}
		agent.Status.Phase, agent.Status.PodIP = corev1.PodRunning, fmt.Sprintf("10.244.%d.%d", 1+n/256, n%256)
		agent.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		_, err = core.Pods(cluster.Namespace).UpdateStatus(b.Context(), agent, metav1.UpdateOptions{})
		return err
	})
	return c
}

// serveAgents answers at every pod address inside the cluster's own network, with the agent's own collectors.
func serveAgents(b *testing.B, c *cluster.Cluster, nodes, podsPerNode int) {
	b.Helper()
	_, err := c.ControlPlane.Run(b.Context(), "busybox", "ip", "address", "add", "10.244.0.1/16", "dev", "lo")
	must.Succeed(b, err)
	agents := make([]http.Handler, nodes)
	for n := range agents {
		agents[n] = promhttp.HandlerFor(standInMetrics(n, podsPerNode), promhttp.HandlerOpts{})
	}
	server := serveInside(b, c, ":9400", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ip := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).IP.To4()
		agents[int(ip[2]-1)*256+int(ip[3])].ServeHTTP(w, r)
	}))
	b.Cleanup(server.Close)
}

func standInMetrics(n, pods int) prometheus.Gatherer {
	node, samples := fmt.Sprint("node-", n), map[string]monitor.Sample{}
	var cards []api.Card
	// The samples are dated ahead, to stay fresh.
	for i := range nodeGPUs {
		cards = append(cards, api.Card{UUID: objecttest.Card(node, i), Model: "H100", Memory: objecttest.CardMemory})
		samples[cards[i].UUID] = monitor.Sample{Time: time.Now().Add(time.Hour), Containers: map[nodebook.Name]monitor.ContainerSample{}}
	}
	var containers []nodebook.Container
	for m := range pods {
		name, card := nodebook.Name{Namespace: metav1.NamespaceDefault, Pod: fmt.Sprintf("pod-%d-%d", n, m), Container: Main}, cards[m%nodeGPUs]
		containers = append(containers, nodebook.Container{Name: name, Cards: []isolation.CardGrant{{UUID: card.UUID, Share: standInShare, Memory: standInShare * GiB}}})
		samples[card.UUID].Containers[name] = monitor.ContainerSample{Memory: GiB, History: monitor.History{MemoryPeak: GiB}}
	}
	registry, sampled := prometheus.NewRegistry(), func() map[string]monitor.Sample { return samples }
	registry.MustRegister(
		monitor.ContainerCollector{Containers: func() []nodebook.Container { return containers }, Samples: sampled},
		monitor.CardCollector{Node: node, Cards: func() []api.Card { return cards }, Booked: func() map[string]fit.Load { return nil }, Samples: sampled},
	)
	return registry
}
