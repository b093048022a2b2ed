package inspect

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/test/must"
)

func event(kind, source, reason, message string, age time.Duration) corev1.Event {
	return corev1.Event{Type: kind, Source: corev1.EventSource{Component: source}, Reason: reason, Message: message, LastTimestamp: metav1.NewTime(present().Add(-age))}
}

func TestExplain(t *testing.T) {
	for name, c := range map[string]struct {
		pod    string
		change func(*cluster)
	}{
		"a pod that borrows time": {pod: "trainer"},
		"a pod on two idle cards": {pod: " Pod/Wide "},
		"a pod that was denied": {"web/inference-server-5d8f7c9b64-x2x9k", func(c *cluster) {
			c.events = []corev1.Event{
				event(corev1.EventTypeWarning, "gpushare-agent", "GPUMemoryDenied", "Older", time.Hour),
				event(corev1.EventTypeNormal, "kubelet", "Pulled", "Routine", time.Hour),
				event(corev1.EventTypeWarning, "gpushare-agent", "GPUMemoryDenied", "Newer", time.Minute),
			}
		}},
		"a pod that does not fit": {"pair", func(c *cluster) {
			drained := objecttest.Node("drained", 2).Object()
			drained.Spec = corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}}
			c.nodes = append(c.nodes, drained, objecttest.Node("away", 2).Agent(false).Object(), objecttest.Node("tainted", 2).Taint(corev1.TaintEffectNoSchedule).Object())
		}},
		"a pod whose GPUs would fit":     {"pair", func(c *cluster) { c.nodes = append(c.nodes, objecttest.Node("idle", 2).Object()) }},
		"a pod that selects other nodes": {"pair", func(c *cluster) { c.pods[6].Spec.NodeSelector = map[string]string{"pool": "none"} }},
		"a pod that was not converted": {"pair", func(c *cluster) {
			c.pods[6].Spec.Containers[0].Resources.Limits = corev1.ResourceList{api.ResourceGPU: resource.MustParse("1")}
		}},
		"a gated pod that would fit": {"pair", func(c *cluster) {
			c.nodes = append(c.nodes, objecttest.Node("idle", 2).Object())
			c.pods[6].Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "kueue.x-k8s.io/admission"}}
		}},
		"a tenant may read only its pod": {"trainer", func(c *cluster) { c.forbidden = []string{"nodes/a", "gpushare-system/pods", "events"} }},
		"a pod that failed": {"trainer", func(c *cluster) {
			c.pods[3].Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{
				{Name: "main", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 3, Reason: "Error"}}},
			}}
		}},
		"a pod that is gone": {"gone", func(c *cluster) {
			c.events = []corev1.Event{event(corev1.EventTypeNormal, "gpushare-scheduler", "Preempted", "For another pod", time.Minute)}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := busyCluster()
			if c.change != nil {
				c.change(cluster)
			}
			explanation, err := cluster.client(t).Explain(t.Context(), c.pod)
			must.Succeed(t, err)
			wantPage(t, explanation)
		})
	}
}

func TestExplainNamesWhatIsWrongWithItsArgument(t *testing.T) {
	for reference, want := range map[string]string{
		"missing": "namespace ml has no pod missing",
		"train":   "namespace ml has no pod train, but it has trainer",
		"a/b/c":   `"b/c" in namespace "a" cannot be a pod: give NAME or NAMESPACE/NAME`,
		"":        `"" in namespace "ml" cannot be a pod: give NAME or NAMESPACE/NAME`,
	} {
		if _, err := busyCluster().client(t).Explain(t.Context(), reference); fmt.Sprint(err) != want {
			t.Errorf("%q: got %v, want %s", reference, err, want)
		}
	}
}

func TestAdvice(t *testing.T) {
	limits := func(share, memory string) map[string]string {
		return map[string]string{string(api.ResourceShare): share, string(api.ResourceMemory): memory}
	}
	for name, c := range map[string]struct {
		limit Amount
		usage Usage
		want  map[string]string
	}{
		"both shrink to the peaks and a fifth":  {Amount{50, 40 * gi}, Usage{Peak: Amount{20, 10 * gi}, Seconds: 600}, limits("25", "12Gi")},
		"a smaller share keeps its memory":      {Amount{50, 40 * gi}, Usage{Peak: Amount{0, 39 * gi}, Seconds: 600}, limits("5", "40Gi")},
		"seconds say nothing of compute":        {Amount{50, 40 * gi}, Usage{Peak: Amount{0, 10 * gi}, Seconds: 3}, limits("50", "12Gi")},
		"a small saving is not worth a restart": {Amount{50, 40 * gi}, Usage{Peak: Amount{36, 30 * gi}, Seconds: 600}, nil},
		"an unused GPU gives no grounds":        {Amount{50, 40 * gi}, Usage{Seconds: 600}, nil},
		"a denial doubles memory up to the GPU": {Amount{50, 50 * gi}, Usage{Peak: Amount{0, gi}, Seconds: 600, Denied: 1}, limits("50", "80Gi")},
		"a denied context gets room for one":    {Amount{1, 100 << 20}, Usage{Denied: 1}, limits("1", "1Gi")},
		"a busy whole GPU keeps its memory":     {Amount{100, 80 * gi}, Usage{Peak: Amount{95, 10 * gi}, Seconds: 600}, nil},
		"a denial on a whole GPU has no cure":   {Amount{100, 80 * gi}, Usage{Peak: Amount{0, gi}, Denied: 1}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, advise(Grant{GPUs: 1, Limit: c.limit, Usage: &c.usage}, 80*gi, true).Limits); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAdviceDoesNotSplitAPodsOtherContainers(t *testing.T) {
	request := api.Request{Containers: []api.ContainerRequest{{GPUs: 2, Share: 100}, {GPUs: 1, Share: 50}}}
	idle := Grant{GPUs: 2, Limit: Amount{100, 80 * gi}, Usage: &Usage{Peak: Amount{10, gi}, Seconds: 600}}
	if advice := advise(idle, 80*gi, evenlySplit(request)); advice.Limits != nil || advice.Annotations != nil {
		t.Errorf("Got %+v", advice)
	}
}

func TestAdviceIsAValidRequestThatHoldsThePeak(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(8*gi, 200*gi).Draw(t, "card")
		limit := Amount{rapid.IntRange(1, 100).Draw(t, "share"), rapid.Int64Range(mebibyte, size).Draw(t, "limit")}
		grant := Grant{GPUs: rapid.IntRange(1, 8).Draw(t, "gpus"), Limit: limit, Usage: &Usage{
			Peak:    Amount{rapid.IntRange(0, 100).Draw(t, "busiest"), rapid.Int64Range(0, limit.Memory).Draw(t, "peak")},
			Seconds: 600, Denied: rapid.Int64Range(0, 1).Draw(t, "denied"),
		}}
		advice := advise(grant, size, true)
		if advice.Limits == nil {
			return
		}
		limits := corev1.ResourceList{}
		for name, amount := range advice.Limits {
			limits[corev1.ResourceName(name)] = resource.MustParse(amount)
		}
		request, err := api.ParsePod(advice.Annotations, &corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: limits}}}})
		if err != nil {
			t.Fatal(err)
		}
		// A quantity is written in whole Mi.
		if got, peak := request.Containers[0], grant.Usage.Peak; got.GPUs != grant.GPUs || got.Memory+mebibyte < peak.Memory || got.Memory > size || got.Share < min(peak.Shares, limit.Shares) {
			t.Fatalf("Got %+v", got)
		}
	})
}
