package gang_test

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
)

type (
	nodes = []*objecttest.NodeBuilder
	pods  = []*objecttest.PodBuilder
)

var (
	node = objecttest.Node
	pod  = objecttest.Pod
)

func each(builders pods, change func(*objecttest.PodBuilder)) pods {
	for _, b := range builders {
		change(b)
	}
	return builders
}

func member(gang string, index, size, share int) *objecttest.PodBuilder {
	return objecttest.Pod(fmt.Sprint(gang, "-", index), share).InGang(gang, size)
}

func members(gang string, size, share int) (pods []*objecttest.PodBuilder) {
	for i := range size {
		pods = append(pods, member(gang, i, size, share))
	}
	return pods
}

// admit does what the API server and the webhook do to a new pod.
func admit(pod *corev1.Pod, now time.Time) *corev1.Pod {
	pod.CreationTimestamp = metav1.NewTime(now)
	if pod.Spec.SchedulerName == "" {
		pod.Spec.SchedulerName = ours
	}
	if pod.Annotations[api.AnnotationGang] != "" && pod.Spec.NodeName == "" {
		pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: api.GateGang})
	}
	return pod
}

func ungated(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.SchedulingGates = slices.DeleteFunc(pod.Spec.SchedulingGates, func(g corev1.PodSchedulingGate) bool { return g.Name == api.GateGang })
	return pod
}

func bound(pod *corev1.Pod, node string, cards api.Placement, now time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.NodeName = node
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, api.AnnotationPlacement, cards.Encode())
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now)}}
	return pod
}
