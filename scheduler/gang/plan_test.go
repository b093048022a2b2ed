package gang_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/objecttest"
)

func TestWhereMembersGo(t *testing.T) {
	onB := func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "b"} }
	adapter := func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Requests["example.com/rdma"] = resource.MustParse("1")
	}
	for name, tc := range map[string]struct {
		nodes         nodes
		running, gang pods
		want          []string
		notice        string
	}{
		"the fullest node that takes them all": {
			nodes: nodes{node("a", 8), node("b", 4), node("c", 2)}, gang: members("g", 3, 100), want: []string{"b:0", "b:1", "b:2"},
		},
		"the fewest nodes, and the rest where it just fits": {
			nodes: nodes{node("a", 2), node("b", 4), node("c", 3), node("d", 1)}, gang: members("g", 5, 100), want: []string{"b:0", "b:1", "b:2", "b:3", "d:0"},
		},
		"never two on a card, and the fullest cards first": {
			nodes: nodes{node("a", 3)}, running: pods{pod("p", 50).On("a", 2)}, gang: members("g", 2, 10), want: []string{"a:2", "a:0"},
		},
		"members that differ on one node, with the one that needs no GPU": {
			nodes: nodes{node("a", 2), node("b", 4)}, gang: pods{member("g", 0, 3, 0), member("g", 1, 3, 100), member("g", 2, 3, 200)},
			want: []string{"b:", "b:2", "b:0,1"},
		},
		"the member with the least choice first": {
			nodes: nodes{node("a", 2), node("b", 1)}, gang: pods{member("g", 0, 3, 100), member("g", 1, 3, 100), member("g", 2, 3, 100).With(onB)},
			want: []string{"a:0", "a:1", "b:0"},
		},
		"only as many on a node as its CPU allows": {
			nodes: nodes{node("a", 8), node("b", 8)}, gang: each(members("g", 2, 100), func(b *objecttest.PodBuilder) { b.Host(40000, 0) }), want: []string{"a:0", "b:0"},
		},
		"not on a tainted node, or one whose agent is away": {
			nodes: nodes{node("a", 2).Taint(corev1.TaintEffectNoSchedule), node("b", 2).Agent(false), node("c", 2).Taint(corev1.TaintEffectPreferNoSchedule), node("d", 8)},
			gang:  members("g", 2, 100), want: []string{"d:0", "d:1"},
		},
		"the minimum, if those beyond it do not fit": {
			nodes: nodes{node("a", 2)}, gang: pods{member("g", 0, 2, 100), member("g", 1, 2, 100), member("g", 2, 2, 100)}, want: []string{"a:0", "a:1"},
		},
		"the smallest members, if the oldest do not fit": {
			nodes: nodes{node("a", 2)}, gang: pods{member("g", 0, 2, 200), member("g", 1, 2, 100), member("g", 2, 2, 100)}, want: []string{"a:0", "a:1"},
		},
		"nowhere while one is missing": {
			nodes: nodes{node("a", 8)}, gang: members("g", 4, 100)[:3], notice: `gang "g" is incomplete: 3 of 4 members exist`,
		},
		"nowhere if a name is shared only across namespaces": {
			nodes: nodes{node("a", 8)}, gang: pods{member("g", 0, 2, 100), member("g", 1, 2, 100).With(func(p *corev1.Pod) { p.Namespace = "other" })},
			notice: "1 of 2 members exist",
		},
		"nowhere while another gate holds one": {
			nodes: nodes{node("a", 8)}, notice: "waits for the scheduling gates of 1 of its members",
			gang: pods{member("g", 0, 2, 100), member("g", 1, 2, 100).With(func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "kueue"}} })},
		},
		"nowhere with too few GPUs": {
			nodes: nodes{node("a", 8)}, running: pods{pod("p", 200).On("a", 0, 1)}, gang: members("g", 8, 100), notice: "needs 8 GPUs, 6 are free",
		},
		"nowhere with enough shares on too few cards": {
			nodes: nodes{node("a", 2)}, gang: members("g", 3, 10), notice: "needs 3 GPUs, 2 are free enough",
		},
		"nowhere with enough GPUs on the wrong nodes": {
			nodes: nodes{node("a", 3), node("b", 1)}, gang: members("g", 2, 200), notice: "needs 4 GPUs, 4 are free, but only 1 of 2 members",
		},
		"nowhere without another extended resource": {
			nodes: nodes{node("a", 2)}, gang: each(members("g", 2, 100), func(b *objecttest.PodBuilder) { b.With(adapter) }), notice: "only 0 of 2 members",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, tc.nodes...)
			c.create(slices.Concat(tc.running, tc.gang)...)
			c.wait(3 * time.Second)
			got := c.places("g")
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("Places (-want +got):\n%s", diff)
			}
			if c.expectNothingHeld(); tc.notice != "" {
				c.expectNotice(tc.notice)
			}
		})
	}
}

func TestMembersGetTheBestLinkedCards(t *testing.T) {
	c := newCluster(t, node("a", 4))
	spec := book.NodeOf(c.nodes[0])
	for i := range spec.Inventory.Cards {
		spec.Inventory.Cards[i].Links = []api.Link{api.SameCPU, api.SameCPU, api.SameCPU, api.SameCPU}
	}
	spec.Inventory.Cards[1].Links[3] += 4 * api.NVLink
	spec.Inventory.Cards[3].Links[1] += 4 * api.NVLink
	c.book.SetNode(spec)
	c.create(members("g", 2, 100)...)
	c.wait(0)
	if diff := cmp.Diff([]string{"a:1", "a:3"}, c.places("g")); diff != "" {
		t.Errorf("Places (-want +got):\n%s", diff)
	}
}
