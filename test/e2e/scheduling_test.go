//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

const schedulerName = cluster.Release + "-scheduler"

func TestPreferencesOutweighPacking(t *testing.T) {
	onOneRuntime(t)
	ns := NewNamespace(t, local)
	packed, preferred := local.Nodes[0].Name, local.Nodes[1].Name
	awaitBound(ns.Create(Pod("first").Share(50).On(packed)))

	spread := func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{api.LabelTenant: "true"}},
		}}
	}
	if got := awaitBound(ns.Create(Pod("spread").Share(10).With(spread))).Spec.NodeName; got != preferred {
		t.Errorf("A pod that asked to be spread went to %s, beside the first", got)
	}
	for _, node := range []string{packed, preferred} {
		prefer := func(pod *corev1.Pod) {
			pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: corev1.NodeSelectorTerm{
					MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
				}}},
			}}
		}
		if got := awaitBound(ns.Create(Pod("prefers-" + node).Share(10).With(prefer))).Spec.NodeName; got != node {
			t.Errorf("A pod that prefers %s went to %s", node, got)
		}
	}
}

func TestPodWithNoShareCanUseTheScheduler(t *testing.T) {
	t.Parallel()
	pod := NewNamespace(t, local).Run(Pod("p").Tolerant().With(func(pod *corev1.Pod) { pod.Spec.SchedulerName = schedulerName }))
	expectNoGPU(t, pod.View(Main))
}

func TestFailoverBooksNoCardTwice(t *testing.T) {
	onOneRuntime(t)
	ns, node := NewNamespace(t, local), local.Nodes[0].Name
	// A card has room for one such pod, but the node's total has room for them all.
	var pods []*Workload
	create := func(count int) {
		for range count {
			pods = append(pods, ns.Create(Pod(fmt.Sprint("p", len(pods))).Share(60).On(node)))
		}
	}
	create(3)
	awaitBound(pods[0])
	first := leaderPod(t)
	must.Succeed(t, local.Client.CoreV1().Pods(cluster.Namespace).Delete(t.Context(), first, metav1.DeleteOptions{}))
	t.Cleanup(func() { must.Succeed(t, local.AwaitGPUShare(context.Background())) })
	create(2)
	Eventually(t, "another leader", func(context.Context) error {
		if now := leaderPod(t); now == first || now == "" {
			return fmt.Errorf("the lease is held by %q", now)
		}
		return nil
	})
	create(gpusPerNode + 2 - len(pods))

	tenants := map[string]string{}
	for _, pod := range pods {
		decided := pod.Await("to be bound or refused", func(pod *corev1.Pod) error {
			if pod.Spec.NodeName != "" {
				return nil
			}
			return Contains(fmt.Sprint(pod.Status.Conditions), "40 free (20 short)")
		})
		for _, card := range cardsOf(t, decided) {
			if other, taken := tenants[card]; taken {
				t.Errorf("Pods %s and %s both have %s", other, pod.Name, card)
			}
			tenants[card] = pod.Name
		}
	}
	if len(tenants) != gpusPerNode {
		t.Errorf("%d cards have a pod, want all %d", len(tenants), gpusPerNode)
	}
}

func leaderPod(t *testing.T) string {
	t.Helper()
	lease, err := local.Client.CoordinationV1().Leases(cluster.Namespace).Get(t.Context(), schedulerName, metav1.GetOptions{})
	must.Succeed(t, err)
	name, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	return name
}

func TestPlaceholderAsksForANodeWhileFragmentationBlocksAPod(t *testing.T) {
	onOneRuntime(t)
	must.Succeed(t, local.Upgrade(t.Context(), "--set=scheduler.autoscalerPlaceholders=true"))
	t.Cleanup(func() {
		must.Succeed(t, local.Upgrade(context.Background(), "--set=scheduler.autoscalerPlaceholders=false"))
	})
	ns := NewNamespace(t, local)
	var fillers []*Workload
	for _, node := range local.Nodes {
		filler := ns.Create(Pod(node.Name).On(node.Name).Share(60*gpusPerNode).Annotate(api.AnnotationGPUs, fmt.Sprint(gpusPerNode)))
		awaitBound(filler)
		fillers = append(fillers, filler)
	}
	// No new node of these kinds would help the second.
	blocked := ns.CreateAll(Pod("blocked").Share(50), Pod("hopeless").Share(10).Memory("90Gi"))[0]

	awaitPlaceholders := func(what string, check func([]corev1.Pod) bool) {
		t.Helper()
		Eventually(t, what, func(ctx context.Context) error {
			list, err := local.Client.CoreV1().Pods(cluster.Namespace).List(ctx, metav1.ListOptions{LabelSelector: api.LabelPlaceholderFor})
			if err == nil && !check(list.Items) {
				return fmt.Errorf("the placeholders are %v", list.Items)
			}
			return err
		})
	}
	// An autoscaler runs kube-scheduler's own filters, so those must be what refuses every present node.
	awaitPlaceholders("one placeholder that fits no node", func(pods []corev1.Pod) bool {
		return len(pods) == 1 && pods[0].Labels[api.LabelPlaceholderFor] == string(blocked.Get().UID) &&
			strings.Contains(fmt.Sprint(pods[0].Status.Conditions), "2 node(s) didn't match pod anti-affinity")
	})

	// An emptied node stands in for a new one.
	fillers[1].Delete()
	blocked.Expect(Main, Grant{Share: 50, Memory: 40 * GiB})
	awaitPlaceholders("the placeholder to go", func(pods []corev1.Pod) bool { return len(pods) == 0 })
}
