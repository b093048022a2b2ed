package extender

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/objecttest"
)

func TestFilter(t *testing.T) {
	cases := map[string]struct {
		nodes   nodes
		running pods
		pod     *objecttest.PodBuilder
		want    []string
		reason  string
	}{
		"one node passes, the one with room on a card": {
			nodes: nodes{node("a", 2), node("b", 1)}, running: pods{pod("x", 60).On("a", 0), pod("y", 60).On("a", 1)},
			pod: pod("p", 50), want: []string{"b"},
		},
		"a pod with preferences gets every node that fits": {
			nodes: nodes{node("a", 1), node("b", 1), node("c", 1)}, running: pods{pod("x", 60).On("a", 0)},
			pod: pod("p", 50).With(prefersSpread), want: []string{"b", "c"},
		},
		"a node that an autoscaler wants to remove comes last": {
			nodes: nodes{node("a", 1).Taint(corev1.TaintEffectPreferNoSchedule), node("b", 1)}, running: pods{pod("x", 50).On("a", 0)},
			pod: pod("p", 50), want: []string{"b"},
		},
		"a pod with no share needs no agent": {
			nodes: nodes{node("a", 1).Agent(false)}, pod: pod("p", 0), want: []string{"a"},
		},
		"a share needs a ready agent": {
			nodes: nodes{node("a", 1).Agent(false)}, pod: pod("p", 10), reason: "agent is not ready",
		},
		"the reason says how many shares are short": {
			nodes: nodes{node("a", 2)}, running: pods{pod("x", 70).On("a", 0), pod("y", 60).On("a", 1)},
			pod: pod("p", 50), reason: "40 free (10 short)",
		},
		"the reason says how much memory is short": {
			nodes: nodes{node("a", 1)}, running: pods{pod("x", 70).On("a", 0)},
			pod: pod("p", 10).Memory(32 * objecttest.GiB), reason: "30Gi free (2Gi short)",
		},
		"a pod that skipped the scheduler is counted": {
			nodes: nodes{node("a", 1)}, running: pods{pod("x", 70).On("a")},
			pod: pod("p", 50), reason: "30 free (20 short)",
		},
		"a request that got past the webhook is refused with the fix": {
			nodes: nodes{node("a", 2)}, pod: pod("p", 150), reason: api.AnnotationGPUs,
		},
		"a placeholder never gets a node": {
			nodes: nodes{node("a", 1)}, pod: pod("p", 10).Label(api.LabelPlaceholderFor, "x"), reason: "placeholder",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(c.nodes...)
			w.create(c.running...)
			result := w.Filter(c.pod.Object(), w.nodeNames())
			expect(t, "Nodes", *result.NodeNames, c.want...)
			if got := result.FailedAndUnresolvableNodes["a"]; !strings.Contains(got, c.reason) {
				t.Errorf("The reason is %q, want %q in it", got, c.reason)
			}
		})
	}
}

func TestRefusalNamesOneNodeOfALargeGroup(t *testing.T) {
	var many nodes
	for i := range 2 * maxNamedNodes {
		many = append(many, node(fmt.Sprint(i), 1))
	}
	w := newWorld(many...)
	failed := w.Filter(pod("p", 200).Object(), w.nodeNames()).FailedAndUnresolvableNodes
	if len(failed) != 1 || !strings.Contains(fmt.Sprint(failed), "group of 200 nodes cannot take the pod: needs 2 GPU(s)") {
		t.Errorf("The refusal is %v", failed)
	}
}

func TestPrioritizeRanksByThePolicy(t *testing.T) {
	w := newWorld(node("empty", 1), node("used", 1))
	w.create(pod("x", 50).On("used", 0), pod("p", 50).With(prefersSpread))
	scores := w.Prioritize(w.pods["p"], w.filter("p"))
	if got := fmt.Sprint(scores); got != "[{used 10} {empty 9}]" {
		t.Errorf("The scores are %s", got)
	}
}

func TestReservationExpiresAndWakesThePodThatItBlocked(t *testing.T) {
	w := newWorld(node("a", 1))
	w.create(pod("first", 60), pod("second", 60), pod("huge", 200))
	expect(t, "First", w.filter("first"), "a")
	expect(t, "Second", w.filter("second"))
	expect(t, "Huge", w.filter("huge"))
	w.pass(reservationLifetime - time.Second)
	expect(t, "Woken early", w.woken)

	w.pass(time.Second)
	w.pass(time.Second)
	expect(t, "Woken", w.woken, "second")
	expect(t, "Second again", w.filter("second"), "a")
	if err := w.Bind(t.Context(), "first", "a"); err == nil {
		t.Error("The first pod was bound after losing its place")
	}
}

func TestBindChecksTheAgentAgainAndItsReturnWakes(t *testing.T) {
	w := newWorld(node("a", 1))
	w.create(pod("p", 60))
	expect(t, "Nodes", w.filter("p"), "a")
	w.setNode(node("a", 1).Agent(false))
	w.catchUp()
	if err := w.Bind(t.Context(), "p", "a"); !errors.Is(err, book.ErrAgentAway) {
		t.Fatalf("Bind returned %v", err)
	}
	expect(t, "Nodes", w.filter("p"))
	w.pass(time.Second)
	expect(t, "Woken early", w.woken)

	w.setNode(node("a", 1))
	w.catchUp()
	w.pass(time.Second)
	expect(t, "Woken", w.woken, "p")
}

func TestReplacementTakesThePlaceHeldForIt(t *testing.T) {
	w := newWorld(node("a", 1), node("b", 1))
	w.create(pod("old", 60).OwnedBy("Job", "job").On("a", 0), pod("stranger", 60).OwnedBy("Job", "other"), pod("new", 60).OwnedBy("Job", "job"))
	w.Book.HoldForReplacement(w.Book.Booking("old").Pod, w.Book.Node("b"), api.Placement{"main": {objecttest.Card("b", 0)}}, time.Minute)
	expect(t, "A stranger's nodes", w.filter("stranger"))
	w.end("old")
	expect(t, "The replacement's nodes", w.filter("new"), "b")
	expect(t, "A stranger's nodes", w.filter("stranger"), "a")
}

func TestPodRefusedByTotalsIsToldOnceByHowMuch(t *testing.T) {
	w := newWorld(node("a", 1), node("tainted", 1).Taint(corev1.TaintEffectNoSchedule))
	w.create(pod("x", 70).On("a", 0), pod("p", 50).Unschedulable("0/2 nodes are available: 1 Insufficient nvidia.com/gpushare"))
	w.pass(time.Second)
	w.pass(time.Second)
	expect(t, "Events", w.events, "InsufficientGPU: 1 node(s) cannot take the pod: needs 50 shares on one GPU, the freest has 30 free (20 short)")
}

func TestOnlyPodsThatAnEmptyNodeWouldTakeAreFragmented(t *testing.T) {
	w := newWorld(node("a", 2))
	w.create(pod("x", 120).Annotate(api.AnnotationGPUs, "2").On("a", 0, 1))
	for _, waiting := range (pods{pod("blocked", 50), pod("too-large", 10).Memory(101 * objecttest.GiB)}) {
		object := waiting.Object()
		w.create(waiting.Unschedulable(w.Filter(object, w.nodeNames()).FailedAndUnresolvableNodes["a"]))
	}
	var names []string
	for _, pod := range w.Fragmented() {
		names = append(names, pod.Name)
	}
	expect(t, "Fragmented", names, "blocked")
}
