package gang_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/scheduler/preempt"
)

func TestWhomAGangPreempts(t *testing.T) {
	important := func(size int) pods {
		return each(members("g", size, 100), func(b *objecttest.PodBuilder) { b.Priority(10) })
	}
	pair := func() pods { return pods{member("low", 0, 2, 100).On("a", 0), member("low", 1, 2, 100).On("b", 0)} }
	ready := func(name string, card int) *objecttest.PodBuilder {
		return pod(name, 100).On("a", card).Label("app", "web")
	}
	for name, tc := range map[string]struct {
		running, gang pods
		budget        int
		want          []string
	}{
		"nobody, if not all of it would fit": {
			running: pods{pod("p", 100).On("a", 0), pod("q", 100).On("a", 1).Priority(10)}, gang: important(4),
		},
		"nobody, if a member says so": {
			running: pods{pod("p", 100).On("a", 0)},
			gang: each(important(4), func(b *objecttest.PodBuilder) {
				b.With(func(p *corev1.Pod) { p.Spec.PreemptionPolicy = new(corev1.PreemptNever) })
			}),
		},
		"no more than it must, and the least important": {
			running: pods{pod("p", 100).On("a", 0).Priority(5), pod("q", 100).On("b", 0).Priority(1), pod("r", 100).On("b", 1).Priority(5)},
			gang:    important(2), want: []string{"q"},
		},
		"one pod rather than the several on another card": {
			running: pods{pod("p", 50).On("a", 0), pod("q", 50).On("a", 0), pod("r", 100).On("b", 0)}, gang: important(3), want: []string{"r"},
		},
		"a running gang whole": {running: pair(), gang: important(3), want: []string{"low-0", "low-1"}},
		"not the lone pod too, if the gang that must go makes room enough": {
			running: pods{member("low", 0, 3, 100).On("a", 0), member("low", 1, 3, 100).On("a", 1), member("low", 2, 3, 100).On("b", 0), pod("p", 100).On("b", 1)},
			gang:    important(2), want: []string{"low-0", "low-1", "low-2"},
		},
		"a lone pod rather than a gang": {running: append(pair(), pod("p", 100).On("a", 1)), gang: important(2), want: []string{"p"}},
		"no gang with a member that must not be disrupted": {
			running: pods{member("low", 0, 2, 100).On("a", 0), member("low", 1, 2, 0).On("b").Annotate("karpenter.sh/do-not-disrupt", "true")}, gang: important(4),
		},
		"nobody, if a budget allows only some of those in the way": {running: pods{ready("p", 0), ready("q", 1)}, budget: 1, gang: important(4)},
		"others, where a budget runs out": {
			running: pods{ready("p", 0), ready("q", 1), pod("r", 100).On("b", 0).Priority(5)}, budget: 1, gang: important(3), want: []string{"p", "r"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, node("a", 2), node("b", 2))
			c.book.SetBudget(&book.Budget{Namespace: "default", Name: "web", Selector: labels.Set{"app": "web"}.AsSelector(), Allowed: tc.budget})
			c.create(slices.Concat(tc.running, tc.gang)...)
			c.wait(3 * time.Second)
			c.expectEvicted(tc.want...)
			c.expectBound("g", 0)
			if len(tc.want) == 0 {
				c.expectNothingHeld()
				return
			}
			c.remove(tc.want...)
			c.create(pod("late", 100))
			if c.try("late") == "" && len(c.places("")) > 4-len(tc.gang) {
				t.Fatal("A later pod took the room that was made for the gang")
			}
			c.wait(2 * time.Second)
			c.expectBound("g", len(tc.gang))
			c.expectEvicted(tc.want...)
		})
	}
}

// Each node is full. The pods on a are the least important, so a plan that saw only cards would take both.
func TestAGangEvictsOnlyWhereItsMembersCanGo(t *testing.T) {
	mounts := func(claim string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}}
		}
	}
	listens := func(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 29500}} }
	terms := []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(labels.Set{"app": "train"})}}
	labelled := func(p *corev1.Pod) { p.Labels = labels.Set{"app": "train"} }
	apart := func(p *corev1.Pod) {
		labelled(p)
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
	follows := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
	plain := func(*corev1.Pod) {}
	for name, tc := range map[string]struct {
		first, second, neighbour func(*corev1.Pod)
		// nodes has the nodes that kube-scheduler allows each member.
		nodes [2]string
		want  []string
	}{
		"beside a volume that they share":       {mounts("data"), mounts("data"), plain, [2]string{"b", "b"}, []string{"b0", "b1"}},
		"beside each one's own volume":          {mounts("one"), mounts("two"), plain, [2]string{"a", "b"}, []string{"a0", "b0"}},
		"nowhere while a volume is missing":     {plain, mounts("missing"), plain, [2]string{"ab", ""}, nil},
		"beside the pod that they must be near": {follows, follows, plain, [2]string{"b", "b"}, []string{"b0", "b1"}},
		"anywhere if that pod is a member":      {labelled, follows, plain, [2]string{"ab", ""}, []string{"a0", "a1"}},
		"on two nodes if they have one port":    {listens, listens, plain, [2]string{"ab", "ab"}, []string{"a0", "b0"}},
		"on two nodes if they repel each other": {apart, apart, plain, [2]string{"ab", "ab"}, []string{"a0", "b0"}},
		"not beside a pod that has their port":  {listens, plain, listens, [2]string{"b", "ab"}, []string{"b0", "b1"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, node("a", 2), node("b", 2))
			c.offers = func(pod, node string) bool {
				return strings.Contains(map[string]string{"g-0": tc.nodes[0], "g-1": tc.nodes[1]}[pod], node)
			}
			c.create(pod("a0", 100).On("a", 0), pod("a1", 100).On("a", 1), pod("b0", 100).On("b", 0).Priority(1), pod("b1", 100).On("b", 1).Priority(1),
				pod("neighbour", 0).On("a").Priority(10).With(tc.neighbour))
			c.create(member("g", 0, 2, 100).Priority(10).With(tc.first), member("g", 1, 2, 100).Priority(10).With(tc.second))
			c.wait(time.Minute)
			c.expectEvicted(tc.want...)
		})
	}
}

func TestAGangStopsEvictingWhileKubeSchedulerHasNoNodeForAMember(t *testing.T) {
	c := newCluster(t, node("a", 2))
	c.offers = func(pod, _ string) bool { return pod != "g-1" }
	c.create(append(each(members("g", 2, 100), func(b *objecttest.PodBuilder) { b.Priority(10) }), pod("first", 100).On("a", 0))...)
	c.wait(time.Second)
	c.remove("first")
	c.wait(time.Minute)
	c.create(pod("second", 100).On("a", 0))
	c.wait(time.Hour)
	c.expectEvicted("first")

	c.extender.Preempt(&extenderv1.ExtenderPreemptionArgs{Pod: c.pods["g-1"]})
	c.wait(time.Second)
	c.expectEvicted("first", "second")
}

// Each plan copies every node, so allocations count the plans.
func TestABudgetDoesNotCostAPlanForEachOfItsPods(t *testing.T) {
	perNode := func(size int) float64 {
		return testing.AllocsPerRun(1, func() {
			var nodes []*objecttest.NodeBuilder
			waiting := each(members("g", 2, 100), func(b *objecttest.PodBuilder) { b.Priority(10) })
			for i := range size {
				name := strconv.Itoa(i)
				nodes, waiting = append(nodes, node(name, 1)), append(waiting, pod(name, 100).On(name, 0))
			}
			c := newCluster(t, nodes...)
			c.book.SetBudget(&book.Budget{Namespace: "default", Selector: labels.Everything(), Allowed: 1})
			c.create(waiting...)
			c.wait(0)
			c.expectEvicted()
		}) / float64(size)
	}
	if small, large := perNode(20), perNode(200); large > 2*small {
		t.Errorf("%.0f allocations for each of 20 nodes, and %.0f for each of 200", small, large)
	}
}

func TestLonePodPreemptsAGangWholeOrNotAtAll(t *testing.T) {
	for other, want := range map[int32]int{0: 2, 20: 0} {
		c := newCluster(t, node("a", 1), node("b", 1))
		c.create(member("low", 0, 2, 100).On("a", 0), member("low", 1, 2, 100).On("b", 0).Priority(other))
		plan, err := preempt.On(c.book, c.book.Node("a"), book.PodOf(pod("p", 100).Priority(10).Object()), nil)
		if len(plan.Victims) != want {
			t.Errorf("With the other member at priority %d, the victims are %v (error: %v), want %d", other, plan.Victims, err, want)
		}
	}
}
