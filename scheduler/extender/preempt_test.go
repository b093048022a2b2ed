package extender

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/objecttest"
)

// fragmented has 20 shares free on one card and 30 on the other, and a pod that needs 40.
func fragmented() *world {
	w := newWorld(node("a", 2))
	w.create(pod("peer", 50).Priority(9).On("a", 0), pod("victim", 30).On("a", 0), pod("middling", 70).Priority(5).On("a", 1), pod("urgent", 40).Priority(9))
	w.pass(time.Minute)
	return w
}

// contest is kube-scheduler's preempt call, with the victims that it would choose on node a.
func contest(t *testing.T, w *world, uid types.UID, victims ...string) {
	t.Helper()
	listed := &extenderv1.MetaVictims{}
	for _, victim := range victims {
		listed.Pods = append(listed.Pods, &extenderv1.MetaPod{UID: victim})
	}
	result := w.Preempt(&extenderv1.ExtenderPreemptionArgs{Pod: w.pods[uid], NodeNameToMetaVictims: map[string]*extenderv1.MetaVictims{"a": listed}})
	if len(result.NodeNameToMetaVictims) > 0 {
		t.Fatalf("kube-scheduler was left to delete %v", result.NodeNameToMetaVictims)
	}
}

func TestPreemptionFreesACardAndKeepsIt(t *testing.T) {
	attempts := map[string]func(*testing.T, *world){
		"when only filter is called":               func(_ *testing.T, w *world) { w.filter("urgent") },
		"when preempt follows it with no victims":  func(t *testing.T, w *world) { w.filter("urgent"); contest(t, w, "urgent") },
		"when preempt names a victim of less help": func(t *testing.T, w *world) { contest(t, w, "urgent", "middling") },
	}
	for name, attempt := range attempts {
		t.Run(name, func(t *testing.T) {
			w := fragmented()
			// The victim takes longer to end than a promise lasts, and meanwhile the leader changes.
			for i := range 4 {
				attempt(t, w)
				w.pass(promiseLifetime / 2)
				expect(t, "Evicted", w.evicted, "victim")
				if i == 2 {
					w.restart()
				}
			}
			w.end("victim")
			w.create(pod("latecomer", 40))
			expect(t, "A latecomer's nodes", w.filter("latecomer"))
			expect(t, "The preemptor's nodes", w.filter("urgent"), "a")
			if err := w.Bind(t.Context(), "urgent", "a"); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestPreemptorIsWokenWhenItsRoomIsFree(t *testing.T) {
	w := fragmented()
	w.filter("urgent")
	w.pass(time.Second)
	w.pass(time.Second)
	expect(t, "Woken early", w.woken)
	w.end("victim")
	for range 5 {
		w.pass(time.Second)
	}
	expect(t, "Woken", w.woken, "urgent")
	expect(t, "Evicted", w.evicted, "victim")
}

func TestNoOneIsPreempted(t *testing.T) {
	cases := map[string]func(*world){
		"if preemption is off": func(w *world) { w.Evictor = nil },
		"for a pod whose class never preempts": func(w *world) {
			w.change("urgent", func(pod *corev1.Pod) { pod.Spec.PreemptionPolicy = new(corev1.PreemptNever) })
		},
		"for a pod that is deleted meanwhile": func(w *world) { w.filter("urgent"); w.Book.RemovePod(book.PodOf(w.pods["urgent"])) },
	}
	for name, arrange := range cases {
		t.Run(name, func(t *testing.T) {
			w := fragmented()
			arrange(w)
			w.filter("urgent")
			w.pass(time.Second)
			expect(t, "Evicted", w.evicted)
		})
	}
}

func TestRefusedEvictionCostsNoOtherPodAndAnotherPlanIsMade(t *testing.T) {
	w := newWorld(node("a", 2))
	w.create(pod("large", 60).On("a", 0), pod("stubborn", 40).On("a", 0), pod("middling", 100).Priority(5).On("a", 1), pod("urgent", 100).Priority(9))
	w.unevictable = []string{"stubborn"}
	contest(t, w, "urgent", "large", "stubborn")
	for range 4 {
		w.pass(2 * time.Second)
	}
	expect(t, "Evicted", w.evicted, "middling")
}

func TestPreemptionWaitsForADisruptionBudget(t *testing.T) {
	w := fragmented()
	w.Book.SetBudget(&book.Budget{Namespace: "default", Name: "all", Selector: labels.Everything()})
	contest(t, w, "urgent", "victim")
	w.pass(time.Second)
	w.pass(time.Second)
	expect(t, "Evicted early", w.evicted)
	expect(t, "Events", w.events, "PreemptionBlocked: Cannot preempt: disruption budgets protect the less important pods whose room it needs")

	w.Book.SetBudget(&book.Budget{Namespace: "default", Name: "all", Selector: labels.Everything(), Allowed: 1})
	w.pass(time.Second)
	w.pass(time.Second)
	expect(t, "Evicted", w.evicted, "victim")
}

func TestKubeSchedulersVictimsGoForWhatWeDoNotCount(t *testing.T) {
	t.Run("at once if the pod has a host port", func(t *testing.T) {
		w := fragmented()
		w.create(pod("listener", 0).On("a"))
		w.change("urgent", func(pod *corev1.Pod) { pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} })
		contest(t, w, "urgent", "listener")
		w.pass(time.Second)
		expect(t, "Evicted", w.evicted, "listener", "victim")
	})
	t.Run("otherwise only when it refuses the room that it has seen", func(t *testing.T) {
		w := fragmented()
		w.create(pod("unsociable", 0).On("a"))
		contest(t, w, "urgent", "unsociable", "victim")
		w.pass(time.Second)
		w.end("victim")
		contest(t, w, "urgent", "unsociable")
		w.pass(5 * time.Second)
		expect(t, "Evicted while it may lag", w.evicted, "victim")

		contest(t, w, "urgent", "unsociable")
		w.pass(time.Second)
		expect(t, "Evicted", w.evicted, "victim", "unsociable")
	})
}

func TestMoreImportantPodTakesOverAPromise(t *testing.T) {
	w := newWorld(node("a", 1))
	w.create(pod("victim", 100).On("a", 0), pod("high", 100).Priority(5), pod("higher", 100).Priority(9))
	for _, uid := range []types.UID{"high", "higher"} {
		contest(t, w, uid, "victim")
		w.pass(time.Second)
	}
	w.end("victim")
	w.pass(time.Second)
	expect(t, "The lesser pod's nodes", w.filter("high"))
	expect(t, "The greater pod's nodes", w.filter("higher"), "a")
	expect(t, "Evicted", w.evicted, "victim")
}

func TestMoreImportantPodTakesThePlaceHeldForAMove(t *testing.T) {
	w := newWorld(node("a", 1), node("b", 1))
	w.create(pod("moving", 10).On("b", 0), pod("peer", 10).Priority(9).On("b", 0), pod("urgent", 100).Priority(9))
	w.Book.HoldForReplacement(w.Book.Booking("moving").Pod, w.Book.Node("a"), api.Placement{"main": {objecttest.Card("a", 0)}}, time.Hour)
	w.filter("urgent")
	w.pass(time.Second)
	expect(t, "Woken", w.woken, "urgent")
	expect(t, "Its nodes", w.filter("urgent"), "a")
}

func TestFreedCPUIsKeptToo(t *testing.T) {
	w := newWorld(node("a", 2).Host(4000, 0))
	w.create(pod("victim", 10).Host(4000, 0).On("a", 0), pod("urgent", 10).Host(3000, 0).Priority(9), pod("latecomer", 10).Host(3000, 0))
	contest(t, w, "urgent", "victim")
	w.pass(time.Second)
	w.end("victim")
	expect(t, "A latecomer's nodes", w.filter("latecomer"))
	expect(t, "The preemptor's nodes", w.filter("urgent"), "a")
}

func TestAlikePodsOfOneRoundEachGetTheLeastHarmfulVictimLeft(t *testing.T) {
	w := newWorld(node("a", 2), node("b", 2))
	w.create(pod("first", 100).Priority(1).On("a", 0), pod("second", 100).Priority(2).On("b", 0),
		pod("third", 100).Priority(3).On("a", 1), pod("last", 100).Priority(4).On("b", 1))
	for _, name := range []string{"x", "y", "z"} {
		w.create(pod(name, 100).Priority(9))
		w.filter(types.UID(name))
	}
	w.pass(attemptTime)
	if diff := cmp.Diff([]string{"first", "second", "third"}, w.evicted); diff != "" {
		t.Errorf("Evicted (-want +got):\n%s", diff)
	}
}

// A plan allocates, and looking one up does not.
func TestAlikePodsAreNotPlannedAfreshOnEveryNode(t *testing.T) {
	allocations := func(waiting int) float64 {
		return testing.AllocsPerRun(1, func() { crowded(100, waiting).pass(attemptTime) })
	}
	if one, many := allocations(1), allocations(50); many > 2*one {
		t.Errorf("%.0f allocations with one waiting pod, and %.0f with 50", one, many)
	}
}
