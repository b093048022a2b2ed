//go:build e2e

package e2e

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"gpushare.io/gpushare/api"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// Seven cards are nearly full of a pod that must not be disrupted. The eighth has an important pod, the victim, and 20 free.
func TestPreemptionFreesACardAndKeepsIt(t *testing.T) {
	onOneRuntime(t)
	cases := map[string]int{
		"when the node has enough shares but no card does": 95,
		"when kube-scheduler itself finds the node full":   100,
	}
	for name, filled := range cases {
		t.Run(name, func(t *testing.T) {
			ns, node := NewNamespace(t, local), local.Nodes[0].Name
			important := priorityClass(t, ns, 1000)
			wide := ns.Create(Pod("wide").On(node).Share(7*filled).Annotate(api.AnnotationGPUs, "7").Annotate("karpenter.sh/do-not-disrupt", "true"))
			awaitBound(wide)
			peer := ns.Create(Pod("peer").On(node).Share(50).With(important))
			// The victim ignores SIGTERM, and so keeps its card for a while after its eviction.
			victim := ns.Run(Pod("victim").On(node).Share(30).Command("sleep", "1000").With(func(pod *corev1.Pod) {
				pod.Labels = map[string]string{"app": "victim"}
				pod.Spec.TerminationGracePeriodSeconds = new(int64(3))
			}))
			freed := cardsOf(t, victim.Get())

			budgets := local.Client.PolicyV1().PodDisruptionBudgets(ns.Name)
			_, err := budgets.Create(t.Context(), &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Name: "victim"},
				Spec: policyv1.PodDisruptionBudgetSpec{
					MinAvailable: new(intstr.FromInt32(1)),
					Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": "victim"}},
				},
			}, metav1.CreateOptions{})
			must.Succeed(t, err)
			urgent := ns.Create(Pod("urgent").On(node).Share(40).With(important))
			urgent.AwaitEvent("PreemptionBlocked", "disruption budgets", "20 short")
			expectUndisturbed(t, victim)

			must.Succeed(t, budgets.Delete(t.Context(), "victim", metav1.DeleteOptions{}))
			victim.AwaitEvent("Preempted")
			// This would fit beside the victim, and leave too little once it has gone.
			latecomer := ns.Create(Pod("latecomer").On(node).Share(15))

			if diff := cmp.Diff(freed, urgent.Expect(Main, Grant{Share: 40, Memory: 32 * GiB})); diff != "" {
				t.Errorf("The card (-freed +taken):\n%s", diff)
			}
			latecomer.AwaitEvent("FailedScheduling")
			expectUndisturbed(t, wide, peer)
		})
	}
}

func priorityClass(t *testing.T, ns *Namespace, value int32) func(*corev1.Pod) {
	t.Helper()
	classes := local.Client.SchedulingV1().PriorityClasses()
	class, err := classes.Create(t.Context(), &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{GenerateName: ns.Name}, Value: value}, metav1.CreateOptions{})
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, classes.Delete(context.Background(), class.Name, metav1.DeleteOptions{})) })
	return func(pod *corev1.Pod) { pod.Spec.PriorityClassName = class.Name }
}

func expectUndisturbed(t *testing.T, pods ...*Workload) {
	t.Helper()
	for _, pod := range pods {
		if pod.Get().DeletionTimestamp != nil {
			t.Errorf("Pod %s was evicted", pod.Name)
		}
	}
}

func awaitBound(pod *Workload) *corev1.Pod {
	return pod.Await("to be bound", func(pod *corev1.Pod) error {
		if pod.Spec.NodeName == "" {
			return errors.New("it has no node")
		}
		return nil
	})
}

func cardsOf(t *testing.T, pod *corev1.Pod) []string {
	t.Helper()
	placement, err := api.ParsePlacement(pod.Annotations)
	must.Succeed(t, err)
	return placement[Main]
}
