//go:build e2e

package bench

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

const gangRounds = 3

// BenchmarkGangStart times the way from the creation of a gang's last member to the last bind, on the trace's nodes.
// The baseline is as many pods in no gang, which get a gate and lose it together, with one write each.
func BenchmarkGangStart(b *testing.B) {
	plane := startTraceCluster(b)
	plane.startSchedulers(b)
	for _, size := range []int{64, 512} {
		var baseline, ours []float64
		for round := range gangRounds {
			baseline = append(baseline, plane.timeUngating(b, gangOf(fmt.Sprint("loose-", size, "-", round), size)))
			pods := gangOf(fmt.Sprint("gang-", size, "-", round), size)
			plane.createPods(b, pods[1:])
			ours = append(ours, plane.timeBinds(b, pods, func() { plane.createPods(b, pods[:1]) }))
		}
		b.Logf("Seconds for %d pods in each round: no gang %.2f, gang %.2f", size, baseline, ours)
		b.ReportMetric(median(baseline), fmt.Sprintf("s/%d-baseline", size))
		b.ReportMetric(median(ours), fmt.Sprintf("s/gang-of-%d", size))
	}
}

// BenchmarkWaitingGangs compares the rate at which other pods are bound with and without 100 gangs of 8 that do not fit.
// They lack only a model of GPU, so kube-scheduler's own filters pass every node, which costs it the most.
func BenchmarkWaitingGangs(b *testing.B) {
	const others = 1000
	plane := startTraceCluster(b)
	var waiting []*corev1.Pod
	for i := range 100 {
		waiting = append(waiting, gangOf(fmt.Sprint("waiting-", i), 8)...)
	}
	for _, pod := range waiting {
		pod.Namespace, pod.Annotations[api.AnnotationModels] = cluster.Namespace, "A10"
	}
	var baseline, ours []float64
	for range gangRounds {
		baseline = append(baseline, plane.bindRate(b, others, plane.startGPUShare))
		plane.createPods(b, waiting)
		ours = append(ours, plane.bindRate(b, others, plane.startGPUShare))
		plane.deletePods(b, waiting)
	}
	b.Logf("Pods a second in each round: no gangs %.0f, 100 gangs waiting %.0f", baseline, ours)
	b.ReportMetric(median(baseline), "pods/s-baseline")
	b.ReportMetric(median(ours), "pods/s")
	b.ReportMetric(100*median(ours)/median(baseline), "%-of-baseline")
}

// BenchmarkEphemeralResource times the way from the creation of a resource to the bind of a pod that has been refused
// for want of it. The baseline is from the creation of a pod that waits for nothing to its bind.
func BenchmarkEphemeralResource(b *testing.B) {
	plane := startTraceCluster(b)
	plane.startSchedulers(b)
	client, err := dynamic.NewForConfig(plane.Config)
	must.Succeed(b, err)
	resources, node := client.Resource(api.EphemeralResources()).Namespace(metav1.NamespaceDefault), traceNodes(1)[0].Object().Name

	var baseline, ours []float64
	for round := range 10 {
		free := []*corev1.Pod{lonePod(fmt.Sprint("free-", round))}
		baseline = append(baseline, plane.timeBinds(b, free, func() { plane.createPods(b, free) }))

		name := fmt.Sprint("signal-", round)
		pod := lonePod(name)
		pod.Spec.Containers[0].Resources.Limits[api.EphemeralName(pod.Namespace, name)] = resource.MustParse("1")
		plane.createPods(b, []*corev1.Pod{pod})
		Eventually(b, "the pod to be refused", func(ctx context.Context) error {
			pod, err := plane.client.CoreV1().Pods(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			return Contains(fmt.Sprint(pod.Status.Conditions), "Insufficient")
		})
		ours = append(ours, plane.timeBinds(b, []*corev1.Pod{pod}, func() {
			_, err := resources.Create(b.Context(), ephemeralResource(name, node), metav1.CreateOptions{})
			must.Succeed(b, err)
		}))
	}
	b.ReportMetric(median(baseline), "s-baseline")
	b.ReportMetric(median(ours), "s-median")
	b.ReportMetric(slices.Max(ours), "s-worst")
}

func lonePod(name string) *corev1.Pod {
	pod := objecttest.Pod(name, api.WholeGPU).Host(4000, 16*objecttest.GiB).Object()
	pod.UID, pod.Spec.SchedulerName = "", schedulerName
	return pod
}

// gangOf returns members with a GPU each, as the webhook leaves them.
func gangOf(name string, size int) []*corev1.Pod {
	pods := make([]*corev1.Pod, size)
	for i := range pods {
		pods[i] = lonePod(fmt.Sprint(name, "-", i))
		pods[i].Annotations = map[string]string{api.AnnotationGang: name, api.AnnotationGangSize: strconv.Itoa(size)}
		pods[i].Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: api.GateGang}}
	}
	return pods
}

// startSchedulers returns once they have bound a pod.
func (c controlPlane) startSchedulers(b *testing.B) {
	b.Helper()
	c.startGPUShare(b)
	must.Succeed(b, c.ControlPlane.StartService("second-scheduler", "kube-scheduler", "--config="+schedulerConfig, "--secure-port=0"))
	first := []*corev1.Pod{lonePod("first")}
	c.timeBinds(b, first, func() { c.createPods(b, first) })
}

func (c controlPlane) createPods(b *testing.B, pods []*corev1.Pod) {
	b.Helper()
	inParallel(b, len(pods), func(i int) error {
		_, err := c.client.CoreV1().Pods(pods[i].Namespace).Create(b.Context(), pods[i], metav1.CreateOptions{})
		return err
	})
}

func (c controlPlane) deletePods(b *testing.B, pods []*corev1.Pod) {
	b.Helper()
	inParallel(b, len(pods), func(i int) error {
		return c.client.CoreV1().Pods(pods[i].Namespace).Delete(b.Context(), pods[i].Name, *metav1.NewDeleteOptions(0))
	})
}

func (c controlPlane) timeUngating(b *testing.B, pods []*corev1.Pod) float64 {
	b.Helper()
	for _, pod := range pods {
		pod.Annotations, pod.Spec.SchedulingGates[0].Name = nil, "example.com/gate"
	}
	c.createPods(b, pods)
	return c.timeBinds(b, pods, func() {
		inParallel(b, len(pods), func(i int) error {
			_, err := c.client.CoreV1().Pods(pods[i].Namespace).
				Patch(b.Context(), pods[i].Name, types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`), metav1.PatchOptions{})
			return err
		})
	})
}

// timeBinds returns the seconds from the call of trigger until all the pods are bound, and then deletes them.
func (c controlPlane) timeBinds(b *testing.B, pods []*corev1.Pod, trigger func()) float64 {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	watch, err := c.client.CoreV1().Pods(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	must.Succeed(b, err)
	defer watch.Stop()

	// The API server closes a watch that is not read.
	start, left, ended := time.Now(), len(pods), make(chan time.Time, 1)
	go func() {
		defer func() { ended <- time.Now() }()
		for event := range watch.ResultChan() {
			if event.Type == "ADDED" {
				if left--; left == 0 {
					return
				}
			}
		}
	}()
	trigger()
	end := <-ended
	if left > 0 {
		b.Fatalf("%d of %d pods were not bound", left, len(pods))
	}
	c.deletePods(b, pods)
	return end.Sub(start).Seconds()
}
