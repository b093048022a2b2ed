//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/api"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// Equal shares look alike to the kubelet, so a plugin that guesses whom it serves mixes them up.
// The one deleted on the way must not hold up the others.
func TestBurstOfPodsEachGetTheirOwnCardAndLimit(t *testing.T) {
	ns := NewNamespace(t, local)
	memory := func(i int) int64 { return int64(i+1) * GiB }
	var pods []*PodBuilder
	for i := range 30 {
		pods = append(pods, Pod(fmt.Sprint("p", i)).Share(20).Memory(fmt.Sprint(memory(i))).On("node1"))
	}
	created := ns.CreateAll(append(pods, Pod("deleted").Share(20).Image("localhost/absent:1").On("node1"))...)
	deleted := created[len(pods)]
	awaitBound(deleted)
	deleted.Delete()

	shares, bytes := map[string]int{}, map[string]int64{}
	for i, pod := range created[:len(pods)] {
		pod.AwaitReady()
		card := pod.Expect(Main, Grant{Share: 20, Memory: memory(i)})[0]
		shares[card] += 20
		bytes[card] += memory(i)
	}
	for card := range shares {
		if shares[card] > api.WholeGPU || bytes[card] > CardMemory {
			t.Errorf("Card %s is overbooked: %d shares and %d GiB", card, shares[card], bytes[card]/GiB)
		}
	}
}

func TestPodThatSkipsTheSchedulerGetsAFreeCard(t *testing.T) {
	ns := NewNamespace(t, local)
	const node = "node2"
	owned := ns.Run(Pod("owner").Share(700).On(node)).
		Expect(Main, Grant{Share: 700, Memory: 7 * CardMemory, GPUs: 7, Unfenced: true})
	forged := func(name, card string) *PodBuilder {
		return Pod(name).Share(15).Annotate(api.AnnotationPlacement, api.Placement{Main: {card}}.Encode())
	}

	for _, pod := range ns.CreateAll(
		Pod("no-placement").Share(15).BoundTo(node),
		forged("forged-taken-card", owned[0]).BoundTo(node),
		forged("forged-unknown-card", "GPU-00000000-0000-0000-0000-000000000000").BoundTo(node),
		forged("forged-but-scheduled", owned[1]).On(node),
	) {
		pod.AwaitReady()
		if card := pod.Expect(Main, Grant{Share: 15, Memory: 12 * GiB})[0]; slices.Contains(owned, card) {
			t.Errorf("Pod %s was given %s, which another pod owns", pod.Name, card)
		}
	}

	// The node has enough of both resources in all, so the kubelet admits it, but no one card has room.
	late := ns.Create(Pod("no-room").Share(10).Memory("40Gi").BoundTo(node))
	late.AwaitEvent("memory", "short")
	if status := late.Get().Status; status.Phase == corev1.PodRunning {
		t.Errorf("The pod runs on a card that has no room for it: %+v", status)
	}
}

func TestPlacementOfARunningPodCannotBeChanged(t *testing.T) {
	t.Parallel()
	ns := NewNamespace(t, local)
	pod := ns.Run(Pod("p").Share(10))
	_, err := local.Kubectl(t.Context(), "--namespace", ns.Name, "annotate", "--overwrite", "pod", pod.Name,
		api.AnnotationPlacement+"="+api.Placement{Main: {"GPU-other"}}.Encode())
	must.Succeed(t, Contains(fmt.Sprint(err), "denied", api.AnnotationPlacement))
}
