//go:build e2e

package bench

import (
	"context"
	"flag"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/test/cluster"
	"gpushare.io/gpushare/test/must"
)

var schedulerRounds = flag.Int("scheduler-rounds", 3, "rounds of BenchmarkSchedulerThroughput")

const extenderAddress = "127.0.0.1:9403"

// BenchmarkSchedulerThroughput has a real kube-scheduler, configured as the chart does, bind a queue of pods
// on the trace's nodes. Rounds with gpushare and with an extender that does nothing alternate.
func BenchmarkSchedulerThroughput(b *testing.B) {
	const pods = 2000
	plane := startTraceCluster(b)
	var baseline, ours []float64
	for range *schedulerRounds {
		baseline = append(baseline, plane.bindRate(b, pods, plane.startDoNothing))
		ours = append(ours, plane.bindRate(b, pods, plane.startGPUShare))
	}
	b.Logf("Pods a second in each round: do-nothing %.0f, gpushare %.0f", baseline, ours)
	b.ReportMetric(median(baseline), "pods/s-baseline")
	b.ReportMetric(median(ours), "pods/s")
	b.ReportMetric(100*median(ours)/median(baseline), "%-of-baseline")
}

func (c controlPlane) startDoNothing(b *testing.B) (stop func()) {
	return serveInside(b, c.Cluster, extenderAddress, doNothingExtender(c.client)).Close
}

func (c controlPlane) startGPUShare(b *testing.B) (stop func()) {
	must.Succeed(b, c.ControlPlane.StartService(schedulerName, filepath.Join(c.Checkout, "bin", schedulerName)))
	return func() {
		placed, err := c.client.CoreV1().Pods(metav1.NamespaceDefault).List(b.Context(), metav1.ListOptions{})
		must.Succeed(b, err)
		for _, pod := range placed.Items {
			if pod.Annotations[api.AnnotationPlacement] == "" {
				b.Fatalf("Pod %s was bound with no cards", pod.Name)
			}
		}
		must.Succeed(b, c.ControlPlane.StopService(b.Context(), schedulerName))
	}
}

// bindRate queues the pods, starts the schedulers, and returns the pods bound a second from the first to the last.
func (c controlPlane) bindRate(b *testing.B, count int, startExtender func(*testing.B) func()) float64 {
	b.Helper()
	client, pods := c.client.CoreV1().Pods(metav1.NamespaceDefault), tracePods(count)
	inParallel(b, count, func(i int) error {
		pod := pods[i].Object()
		pod.UID, pod.Spec.SchedulerName = "", schedulerName
		_, err := client.Create(b.Context(), pod, metav1.CreateOptions{})
		return err
	})
	ctx, cancel := context.WithTimeout(b.Context(), 3*time.Minute)
	defer cancel()
	watch, err := client.Watch(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	must.Succeed(b, err)
	defer watch.Stop()

	stopExtender := startExtender(b)
	must.Succeed(b, c.ControlPlane.StartService("second-scheduler", "kube-scheduler", "--config="+schedulerConfig, "--secure-port=0"))
	var bound []time.Time
	for event := range watch.ResultChan() {
		if event.Type == "ADDED" {
			if bound = append(bound, time.Now()); len(bound) == count {
				break
			}
		}
	}
	if len(bound) < count {
		b.Fatalf("Only %d of %d pods were bound", len(bound), count)
	}

	must.Succeed(b, c.ControlPlane.StopService(b.Context(), "second-scheduler"))
	stopExtender()
	inParallel(b, count, func(i int) error {
		return client.Delete(b.Context(), pods[i].Object().Name, *metav1.NewDeleteOptions(0))
	})
	must.Succeed(b, c.client.CoordinationV1().Leases(cluster.Namespace).Delete(b.Context(), schedulerName, metav1.DeleteOptions{}))
	return float64(count-1) / bound[count-1].Sub(bound[0]).Seconds()
}
