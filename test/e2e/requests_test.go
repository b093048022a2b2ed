//go:build e2e

package e2e

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func TestPodGetsWhatItAskedFor(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		pod  *PodBuilder
		want Grant
	}{
		"a share has that part of the memory": {
			Pod("p").Share(25),
			Grant{Share: 25, Memory: 20 * GiB},
		},
		"memory replaces the share's part": {
			Pod("p").Share(10).Memory("30Gi"),
			Grant{Share: 10, Memory: 30 * GiB},
		},
		"a whole GPU is passed through": {
			Pod("p").Share(100),
			Grant{Share: 100, Memory: CardMemory, Unfenced: true},
		},
		"a whole GPU with memory is fenced": {
			Pod("p").Share(100).Memory("10Gi"),
			Grant{Share: 100, Memory: 10 * GiB},
		},
		"gpus splits share and memory evenly": {
			Pod("p").Share(150).Annotate(api.AnnotationGPUs, "2"),
			Grant{Share: 150, Memory: 120 * GiB, GPUs: 2},
		},
		"models matches in any letter case": {
			Pod("p").Share(25).Annotate(api.AnnotationModels, "a100, h100"),
			Grant{Share: 25, Memory: 20 * GiB},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			NewNamespace(t, local).Run(c.pod).Expect(Main, c.want)
		})
	}
}

func TestWholeGPUsAreTheBestConnected(t *testing.T) {
	ns := NewNamespace(t, local)
	node := local.Nodes[0]
	// With one card taken, the first two free ones are no longer a linked pair.
	ns.Run(Pod("single").Share(100).On(node.Name))
	cards := ns.Run(Pod("pair").Share(200).On(node.Name)).
		Expect(Main, Grant{Share: 200, Memory: 2 * CardMemory, GPUs: 2, Unfenced: true})

	inventory, err := node.Inventory(t.Context())
	must.Succeed(t, err)
	index := func(uuid string) int {
		return slices.IndexFunc(inventory.Cards, func(card api.Card) bool { return card.UUID == uuid })
	}
	if link := inventory.Cards[index(cards[0])].Links[index(cards[1])]; link < api.NVLink {
		t.Errorf("Cards %v have link %d, want an NVLink", cards, link)
	}
}

func TestEachContainerHasItsOwnGrant(t *testing.T) {
	t.Parallel()
	pod := NewNamespace(t, local).Run(Pod("p").Share(40).
		Container("second").Share(20).Memory("5Gi").
		Container("plain").
		Sidecar("sidecar").Share(10).
		InitContainer("init").Share(80))

	pod.Expect("init", Grant{Share: 80, Memory: 64 * GiB})
	pod.Expect("sidecar", Grant{Share: 10, Memory: 8 * GiB})
	pod.Expect(Main, Grant{Share: 40, Memory: 32 * GiB})
	pod.Expect("second", Grant{Share: 20, Memory: 5 * GiB})
	expectNoGPU(t, pod.View("plain"))
}

func TestPendingPodIsToldWhy(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		pod  *PodBuilder
		want []string
	}{
		"H10 is not an H100":           {Pod("p").Share(10).Annotate(api.AnnotationModels, "H10"), []string{api.AnnotationModels}},
		"no card has that much memory": {Pod("p").Share(10).Memory("90Gi"), []string{"90Gi", "80Gi"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pod := NewNamespace(t, local).Create(c.pod)
			pod.AwaitEvent(append(c.want, "FailedScheduling")...)
			if node := pod.Get().Spec.NodeName; node != "" {
				t.Errorf("The pod was bound to %s", node)
			}
		})
	}
}

func TestMisreadRequestIsRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	ns := NewNamespace(t, local)
	ns.ExpectRefused(Pod("one-and-a-half").Share(150), api.AnnotationGPUs)
	ns.ExpectRefused(Pod("bytes").Share(10).Memory("4000"), "4000Mi")
	ns.ExpectRefused(Pod("no-share").Memory("4Gi"), string(api.ResourceShare))
	ns.ExpectRefused(Pod("misspelt").Share(10).Annotate(api.Prefix+"modles", "H100"), api.AnnotationModels)
	ns.ExpectRefused(Pod("both").Share(10).Limit(api.ResourceGPU, "1"), string(api.ResourceGPU))
}

func TestQuotaCountsBothResources(t *testing.T) {
	t.Parallel()
	ns := NewNamespace(t, local)
	quotas := local.Client.CoreV1().ResourceQuotas(ns.Name)
	_, err := quotas.Create(t.Context(), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "gpus"},
		Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{
			"requests." + api.ResourceShare:  resource.MustParse("50"),
			"requests." + api.ResourceMemory: resource.MustParse("10Gi"),
		}},
	}, metav1.CreateOptions{})
	must.Succeed(t, err)
	Eventually(t, "the quota to be in force", func(ctx context.Context) error {
		quota, err := quotas.Get(ctx, "gpus", metav1.GetOptions{})
		if err == nil && len(quota.Status.Used) == 0 {
			return errors.New("it has no status")
		}
		return err
	})

	ns.Run(Pod("within").Share(30).Memory("6Gi")).Expect(Main, Grant{Share: 30, Memory: 6 * GiB})
	ns.ExpectRefused(Pod("too-much-share").Share(30).Memory("1Gi"), "exceeded quota", "gpushare=30")
	ns.ExpectRefused(Pod("too-much-memory").Share(10).Memory("6Gi"), "exceeded quota", "gpushare-memory=6Gi")
	ns.ExpectRefused(Pod("memory-unstated").Share(20), string(api.ResourceMemory))
}
