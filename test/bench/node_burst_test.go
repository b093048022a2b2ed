//go:build e2e

package bench

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// BenchmarkNodeBurst creates 40 pods at once for one node, whose kubelet starts them meanwhile.
// The baseline is the same pods with no share, through the default scheduler.
func BenchmarkNodeBurst(b *testing.B) {
	const count = 40
	c := startNode(b)
	must.Succeed(b, c.Install(b.Context(), nodeGPUs))
	ns := NewNamespace(b, c)

	memory := func(i int) int64 { return 4*GiB + int64(i)<<28 }
	var plain, sharing []*PodBuilder
	for i := range count {
		plain = append(plain, Pod(fmt.Sprint("plain-", i)).Tolerant())
		sharing = append(sharing, Pod(fmt.Sprint("sharing-", i)).Share(20).Memory(fmt.Sprint(memory(i))))
	}

	_, bound, ready := burst(b, ns, plain)
	b.ReportMetric(bound.Seconds(), "s-all-bound-baseline")
	b.ReportMetric(ready.Seconds(), "s-all-running-baseline")
	ns.DeletePods()

	pods, bound, ready := burst(b, ns, sharing)
	b.ReportMetric(bound.Seconds(), "s-all-bound")
	b.ReportMetric(ready.Seconds(), "s-all-running")

	tenants := map[string]int{}
	for i, pod := range pods {
		tenants[pod.Expect(Main, Grant{Share: 20, Memory: memory(i)})[0]]++
	}
	for card, pods := range tenants {
		if pods != count/nodeGPUs {
			b.Errorf("Card %s has %d pods of a fifth each", card, pods)
		}
	}
}

// burst returns the times from the first request until a watch has seen every pod bound, and ready.
func burst(b *testing.B, ns *Namespace, pods []*PodBuilder) (created []*Workload, allBound, allReady time.Duration) {
	b.Helper()
	watch, err := ns.Pods.Watch(b.Context(), metav1.ListOptions{TimeoutSeconds: new(int64(180))})
	must.Succeed(b, err)
	defer watch.Stop()

	// The API server closes a watch that is not read.
	start, bound, ready, ended := time.Now(), map[string]bool{}, map[string]bool{}, make(chan struct{})
	go func() {
		defer close(ended)
		for event := range watch.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				return
			}
			if pod.Spec.NodeName != "" && !bound[pod.Name] {
				bound[pod.Name], allBound = true, time.Since(start)
			}
			if cluster.CheckReady(pod) == nil {
				ready[pod.Name], allReady = true, time.Since(start)
			}
			if len(ready) == len(pods) {
				return
			}
		}
	}()
	created = ns.CreateAll(pods...)
	if <-ended; len(ready) < len(pods) {
		b.Fatalf("Of %d pods, %d were bound and %d became ready", len(pods), len(bound), len(ready))
	}
	return created, allBound, allReady
}
