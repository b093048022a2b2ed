//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func member(gang string, index, size, share int) *PodBuilder {
	pod := Pod(fmt.Sprint(gang, "-", index)).Annotate(api.AnnotationGang, gang).Annotate(api.AnnotationGangSize, fmt.Sprint(size))
	if share > 0 {
		pod.Share(share)
	}
	return pod
}

// awaitBound returns the gang's pods once just that many of them have a node.
func (p project) awaitBound(gang string, count int) []corev1.Pod {
	p.t.Helper()
	var bound []corev1.Pod
	p.awaitPods("gang "+gang+" to be bound", func(pods []corev1.Pod) error {
		if bound = boundMembers(pods, gang); len(bound) != count {
			return fmt.Errorf("%d members are, and not %d", len(bound), count)
		}
		return nil
	})
	return bound
}

func (p project) expectUnbound(gang string) {
	p.t.Helper()
	pods, err := p.Pods.List(p.t.Context(), metav1.ListOptions{})
	must.Succeed(p.t, err)
	if bound := boundMembers(pods.Items, gang); len(bound) > 0 {
		p.t.Fatalf("%s has a node, and should wait", bound[0].Name)
	}
}

func boundMembers(pods []corev1.Pod, gang string) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" || !strings.HasPrefix(pod.Name, gang+"-") })
}

// expectTogether checks that the members are on one node, and that no two share a card.
func expectTogether(t *testing.T, members []corev1.Pod) {
	t.Helper()
	var cards []string
	for _, pod := range members {
		own := cardsOf(t, &pod)
		if pod.Spec.NodeName != members[0].Spec.NodeName || slices.ContainsFunc(own, func(card string) bool { return slices.Contains(cards, card) }) {
			t.Errorf("%s is on %s %v, and the members before it on %s %v", pod.Name, pod.Spec.NodeName, own, members[0].Spec.NodeName, cards)
		}
		cards = append(cards, own...)
	}
}

func TestInterleavedGangsRunOneAfterTheOther(t *testing.T) {
	onOneRuntime(t)
	p := newProject(t)
	var last *Workload
	for i := range 6 {
		p.Create(member("a", i, 6, 100).On("node1"))
		last = p.Create(member("b", i, 6, 100).On("node1"))
	}
	first := p.awaitBound("a", 6)
	expectTogether(t, first)
	last.AwaitEvent(`gang "b" needs 6 GPUs, 2 are free`)
	p.expectUnbound("b")

	t.Log("The gang that waits holds nothing")
	filler := p.Run(Pod("filler").Share(200).On("node1"))

	t.Log("The place of an evicted member is kept from a pod that was there first")
	rival := p.Create(Pod("rival-0").Share(100).On("node1"))
	must.Succeed(t, p.Pods.EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name, Name: first[0].Name}}))
	rival.AwaitEvent("cannot take the pod")
	p.Create(member("a", 6, 6, 100).On("node1"))
	p.awaitBound("a", 6)
	p.expectUnbound("rival")
	rival.Delete()

	for i := 1; i <= 6; i++ {
		must.Succeed(t, p.Pods.Delete(t.Context(), fmt.Sprint("a-", i), metav1.DeleteOptions{}))
	}
	expectTogether(t, p.awaitBound("b", 6))

	t.Log("A more important gang that needs three cards takes all of the other, and spares the pod that it then need not evict")
	important := priorityClass(t, p.Namespace, 1000)
	for i := range 3 {
		p.Create(member("c", i, 3, 100).On("node1").With(important))
	}
	p.awaitBound("c", 3)
	p.awaitBound("b", 0)
	expectUndisturbed(t, filler)
}

func TestGangWaitsForItsLastMemberWhichNeedsNoGPU(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	workers := p.CreateAll(member("mixed", 0, 4, 10), member("mixed", 1, 4, 10), member("mixed", 2, 4, 20))
	workers[0].AwaitEvent("3 of 4 members exist")
	p.expectUnbound("mixed")
	p.Create(member("mixed", 3, 4, 0))
	expectTogether(t, p.awaitBound("mixed", 4))
	workers[2].AwaitReady()
	workers[2].Expect(Main, Grant{Share: 20, Memory: 16 * GiB})

	p.Create(member("mixed", 4, 4, 10))
	p.awaitBound("mixed", 5)
	p.ExpectRefused(Pod("unsized").Share(10).Annotate(api.AnnotationGang, "g"), api.AnnotationGangSize)
}

// Only kube-scheduler knows that a port on one address clashes with that port on all, so the plan, which has both on one node, must give way.
func TestGangIsPlacedAroundKubeSchedulersOwnRules(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for i, address := range []string{"", "127.0.0.1"} {
		pod := member("ports", i, 2, 10).Object()
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 29500, HostPort: 29500, HostIP: address}}
		_, err := p.Pods.Create(t.Context(), pod, metav1.CreateOptions{})
		must.Succeed(t, err)
	}
	p.awaitSpread(map[string]int{"node1": 1, "node2": 1})
}

func TestGangTakesItsSizeFromAPodGroupInstalledLater(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	volcano := func(i int) *PodBuilder {
		return Pod(fmt.Sprint("ray-", i)).Share(10).Annotate("scheduling.k8s.io/group-name", "ray")
	}
	p.CreateAll(volcano(0), volcano(1))[0].AwaitEvent("no PodGroup", api.AnnotationGangSize)
	p.expectUnbound("ray")

	must.Succeed(t, p.tryApply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podgroups.scheduling.volcano.sh}
spec:
  group: scheduling.volcano.sh
  scope: Namespaced
  names: {kind: PodGroup, plural: podgroups}
  versions:
    - {name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`))
	t.Cleanup(func() {
		_, err := local.Kubectl(context.Background(), "delete", "crd", "podgroups.scheduling.volcano.sh")
		must.Succeed(t, err)
	})
	Eventually(t, "the PodGroup to be accepted", func(context.Context) error {
		return p.tryApply("---\n{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: ray}, spec: {minMember: 2}}")
	})
	p.awaitBound("ray", 2)
}

func TestGangWhoseBindIsRefusedEndsWhole(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	must.Succeed(t, p.tryApply(strings.ReplaceAll(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAME}
spec:
  matchConstraints:
    resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods/binding]}]
  validations: [{expression: "request.namespace != 'NAME' || request.name != 'flaky-1'", message: not this one}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAME}
spec: {policyName: NAME, validationActions: [Deny]}`, "NAME", p.Name)))
	refused := p.Create(member("flaky", 1, 3, 10))
	Eventually(t, "the policy to take effect", func(ctx context.Context) error {
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: refused.Name}, Target: corev1.ObjectReference{Name: "node1"}}
		return Contains(fmt.Sprint(p.Pods.Bind(ctx, binding, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})), "not this one")
	})

	p.CreateAll(member("flaky", 0, 3, 10), member("flaky", 2, 3, 10))
	refused.AwaitEvent("not this one")
	p.kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", p.Name)
	expectTogether(t, p.awaitBound("flaky", 3))
}
