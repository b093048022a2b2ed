package webhook_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/scheduler/webhook"
)

func TestRouter(t *testing.T) {
	const tolerations, labels, scheduler = "/spec/tolerations", "/metadata/labels", "/spec/schedulerName"
	pod := func(share int, schedulerName string) *objecttest.PodBuilder {
		return objecttest.Pod("p", share).With(func(pod *corev1.Pod) { pod.Spec.SchedulerName = schedulerName })
	}
	tolerating := func(key string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	const gates = "/spec/schedulingGates"
	inGang := func(pod *objecttest.PodBuilder) *objecttest.PodBuilder {
		return pod.InGang("g", 2)
	}
	gated := func(pod *corev1.Pod) { pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: api.GateGang}} }
	cases := map[string]struct {
		pod   *objecttest.PodBuilder
		want  []string
		warns bool
	}{
		"a share goes to our scheduler":      {pod: pod(10, "default-scheduler"), want: []string{tolerations, labels, scheduler}},
		"a pattern names a scheduler too":    {pod: pod(10, "hub-user-scheduler"), want: []string{tolerations, labels, scheduler}},
		"another scheduler stays, warned of": {pod: pod(10, "volcano"), want: []string{tolerations, labels}, warns: true},
		"a preset node needs no scheduler":   {pod: pod(10, "volcano").On("a"), want: []string{tolerations, labels}},
		"other tolerations stay":             {pod: pod(10, "ours").With(tolerating("other")), want: []string{tolerations + "/-", labels}},
		"a second call changes nothing":      {pod: pod(10, "ours").With(tolerating("nvidia.com/gpu")).Label(api.LabelTenant, "true")},
		"a member needs no share":            {pod: inGang(pod(0, "default-scheduler")), want: []string{tolerations, scheduler, gates}},
		"a member gets one gate":             {pod: inGang(pod(0, "ours")).With(gated), want: []string{tolerations}},
		"a member with a node gets no gate":  {pod: inGang(pod(0, "ours")).On("a"), want: []string{tolerations}},
		"Volcano's own gang gets no gate":    {pod: pod(10, "volcano").Annotate("scheduling.k8s.io/group-name", "g"), want: []string{tolerations, labels}, warns: true},
		"a pod with no share is left alone":  {pod: pod(0, "default-scheduler")},
	}
	router := webhook.Router{SchedulerName: "ours", Replaces: []string{"default-scheduler", "*user-scheduler"}}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			response := router.Handle(t.Context(), review(t, c.pod.Object(), nil))
			var paths []string
			for _, patch := range response.Patches {
				paths = append(paths, patch.Path)
			}
			if diff := cmp.Diff(c.want, paths); diff != "" || !response.Allowed || c.warns != (len(response.Warnings) > 0) {
				t.Errorf("Allowed: %t, warnings: %q, patches (-want +got):\n%s", response.Allowed, response.Warnings, diff)
			}
		})
	}
	expectVerdict(t, router.Handle(t.Context(), review(t, inGang(pod(10, "volcano")).Object(), nil)), "one by one")
}
