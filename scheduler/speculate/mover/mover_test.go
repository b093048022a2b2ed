package mover

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/scheduler/speculate"
)

const moment = 3 * speculate.Period

func waiting(name string, share int) *objecttest.PodBuilder {
	return objecttest.Pod(name, share).Unschedulable("no room")
}

func TestAMoveSurvivesAChangeOfLeader(t *testing.T) {
	w := newWorld(t, trainer("x-1").On("a", 0), objecttest.Pod("fixed", 10).On("a", 0))
	w.run(moment, "x-1")
	w.expectHolds("replacement-of-x-1 on b")

	w.remove("x-1")
	w.lead()
	w.mover.Book.Inherit(book.PodOf(trainer("y-1").Object()))
	w.mover.Book.Inherit(book.PodOf(trainer("x-2").Object()))
	w.expectHolds("x-2 on b")

	// The way back now looks good, and no leader takes it until the cooldown has passed.
	w.add(trainer("x-2").On("b", 0), objecttest.Pod("newcomer", 10).On("b", 0))
	w.remove("fixed")
	w.lead()
	w.expectHolds()
	w.run(speculate.Cooldown - time.Minute)
	w.run(time.Minute, "x-2")
}

func TestANewLeaderKeepsTheRoomForTheWaitingPod(t *testing.T) {
	w := newWorld(t, objecttest.Pod("fixed", 10).On("a", 0), trainer("x-1").On("b", 0), waiting("whole", 100))
	w.run(moment, "x-1")
	w.remove("x-1")
	w.lead()
	w.expectHolds("replacement-of-x-1 on a", "whole on b")

	w.remove("whole")
	w.lead()
	w.expectHolds("replacement-of-x-1 on a")
}

func TestANewLeaderForgetsAMoveThatNeverBegan(t *testing.T) {
	w := newWorld(t, trainer("x-1").On("a", 0), objecttest.Pod("fixed", 10).On("a", 0))
	w.run(moment, "x-1")
	w.pods["x-1"].DeletionTimestamp = nil
	w.lead()
	w.expectHolds()
}

func TestOneIdleCardTakesOneJob(t *testing.T) {
	w := newWorld(t, trainer("x-1").On("a", 0), trainer("y-1").On("a", 0))
	w.run(time.Minute, "x-1")
}

func TestAConvertedPodMovesIfItsReplacementWouldBeConvertedAlike(t *testing.T) {
	for share, want := range map[string][]string{"10": {"x-1"}, "25": nil} {
		w := newWorld(t, trainer("x-1").On("a", 0), objecttest.Pod("fixed", 10).On("a", 0))
		w.converts = share
		w.run(moment, want...)
	}
}

func TestWhatStopsAMove(t *testing.T) {
	mount := func(source corev1.VolumeSource) *objecttest.PodBuilder {
		return trainer("x-1").With(func(pod *corev1.Pod) { pod.Spec.Volumes = []corev1.Volume{{VolumeSource: source}} })
	}
	onlyA := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}},
	}}}}
	setB := func(node *objecttest.NodeBuilder) func(*world) {
		return func(w *world) { w.mover.Book.SetNode(book.NodeOf(node.Object())) }
	}
	for name, test := range map[string]struct {
		pod    *objecttest.PodBuilder
		change func(*world)
		event  string
	}{
		"it did not opt in":         {pod: trainer("x-1").Annotate(api.AnnotationMigratable, "false")},
		"it has no controller":      {pod: trainer("x-1").With(func(pod *corev1.Pod) { pod.OwnerReferences = nil }), event: "sure to be replaced"},
		"an unknown controller":     {pod: trainer("x-1").OwnedBy("PyTorchJob", "x"), event: "sure to be replaced"},
		"it is in a gang":           {pod: trainer("x-1").InGang("g", 2), event: "gang"},
		"it asks to be left alone":  {pod: trainer("x-1").Annotate("karpenter.sh/do-not-disrupt", "true"), event: "not to disrupt"},
		"its Job would count it":    {trainer("x-1"), func(w *world) { w.noPolicy = true }, "backoffLimit"},
		"it waits for its own cap":  {pod: trainer("x-1").Annotate(api.AnnotationComputeLimit, "50")},
		"its checkpoint is on disk": {pod: mount(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}})},
		"its volume is local":       {pod: mount(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}), change: func(w *world) { w.volume = onlyA }},
		"the target is tainted":     {pod: trainer("x-1"), change: setB(objecttest.Node("b", 1).Taint(corev1.TaintEffectNoSchedule))},
		"the target has no agent":   {pod: trainer("x-1"), change: setB(objecttest.Node("b", 1).Agent(false))},
		"the target lacks CPU":      {pod: trainer("x-1").Host(2000, 0), change: setB(objecttest.Node("b", 1).Host(1000, objecttest.GiB))},
		"it never waits":            {pod: trainer("x-1"), change: func(w *world) { w.throttled = 0 }},
		"its report is old":         {pod: trainer("x-1"), change: func(w *world) { w.reportAge = 300 }},
		"its agent does not answer": {pod: trainer("x-1"), change: func(w *world) { w.scrapeErr = errors.New("timeout") }},
		"the journal is read-only":  {pod: trainer("x-1"), change: func(w *world) { w.saveErr = errors.New("forbidden") }},
		"its eviction is refused":   {pod: trainer("x-1"), change: func(w *world) { w.evictErr = errors.New("too many requests") }},
		"a budget protects it": {pod: trainer("x-1"), change: func(w *world) {
			w.mover.Book.SetBudget(&book.Budget{Namespace: "default", Selector: labels.Everything()})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.pod.On("a", 0), objecttest.Pod("fixed", 10).On("a", 0))
			if test.change != nil {
				test.change(w)
			}
			w.run(moment)
			w.expectHolds()
			if told := slices.ContainsFunc(w.events, func(event string) bool { return strings.Contains(event, test.event) }); told != (test.event != "") || len(w.events) > 1 {
				t.Errorf("events = %q, want one with %q, if that is anything", w.events, test.event)
			}
			if w.mover.Book.Booking("x-1").Evicted {
				t.Error("the book takes the pod for evicted")
			}
		})
	}
}

func TestRoomIsGivenBack(t *testing.T) {
	member := func(name string) *objecttest.PodBuilder {
		return objecttest.Pod(name, 60).InGang("g", 2)
	}
	large := func(name string) *objecttest.PodBuilder { return trainer(name).Memory(50 * objecttest.GiB) }
	for name, test := range map[string]struct {
		pods           []*objecttest.PodBuilder
		evicted, holds []string
	}{
		"to a whole-GPU pod, by the fewest moves": {
			[]*objecttest.PodBuilder{trainer("x-1").On("a", 0), trainer("y-1").On("a", 0), trainer("z-1").On("b", 0), waiting("whole", 100)},
			[]string{"z-1"}, []string{"replacement-of-z-1 on a", "whole on b"},
		},
		"by several pods at once": {
			[]*objecttest.PodBuilder{objecttest.Pod("fixed", 20).On("a", 0), trainer("x-1").On("b", 0), trainer("y-1").On("b", 0), waiting("whole", 100)},
			[]string{"x-1", "y-1"}, []string{"replacement-of-x-1 on a", "replacement-of-y-1 on a", "whole on b"},
		},
		"by no more than must go": {
			[]*objecttest.PodBuilder{objecttest.Pod("fixed", 20).On("a", 0), trainer("x-1").On("b", 0), trainer("y-1").On("b", 0), waiting("most", 90)},
			[]string{"y-1"}, []string{"most on b", "replacement-of-y-1 on a"},
		},
		"not if the pod would have nowhere to go": {pods: []*objecttest.PodBuilder{objecttest.Pod("fixed", 95).On("a", 0), trainer("x-1").On("b", 0), waiting("whole", 100)}},
		"not if it would not be enough":           {pods: []*objecttest.PodBuilder{objecttest.Pod("one", 1).On("a", 0), objecttest.Pod("two", 1).On("b", 0), trainer("x-1").On("b", 0), waiting("whole", 100)}},
		"not to a pod that fits as it is":         {pods: []*objecttest.PodBuilder{trainer("x-1").On("b", 0), waiting("whole", 100)}},
		"not to a part of a gang":                 {pods: []*objecttest.PodBuilder{large("x-1").On("a", 0), large("y-1").On("b", 0), member("m1"), member("m2")}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.pods...)
			w.throttled = 0
			w.run(time.Minute, test.evicted...)
			w.expectHolds(test.holds...)
		})
	}
}

func TestRoomIsMadeForAWholeGang(t *testing.T) {
	w := newWorld(t)
	w.mover.Book.SetNode(book.NodeOf(objecttest.Node("a", 2).Object()))
	w.add(trainer("x-1").On("a", 0), trainer("y-1").On("a", 1), trainer("z-1").On("b", 0))
	w.add(objecttest.Pod("m1", 100).InGang("g", 2))
	w.run(moment)
	w.add(objecttest.Pod("m2", 100).InGang("g", 2))
	w.run(moment, "y-1", "z-1")
	w.expectHolds("replacement-of-y-1 on a", "replacement-of-z-1 on a")
}

func TestRoomIsMadeForAGangThatHasClaimedCards(t *testing.T) {
	w := newWorld(t, trainer("x-1").On("a", 0), trainer("y-1").On("b", 0))
	w.throttled, w.reportAge = 0, 300
	w.add(objecttest.Pod("m1", 100).InGang("g", 1))
	w.run(patience)
	// By the time that the jobs are moved without a report, the gang has run out of patience too.
	w.gangs.Sync()
	w.expectHolds("m1 on a")
	w.run(moment, "x-1")
	w.expectHolds("m1 on a", "replacement-of-x-1 on b")
}

func TestAClaimMakesWayForTheMovesThatServeIt(t *testing.T) {
	w := newWorld(t, trainer("x-1").On("a", 0), objecttest.Pod("fixed", 10).On("a", 0), trainer("y-1").On("b", 0), trainer("z-1").On("b", 0))
	w.throttled, w.reportAge = 0, 300
	w.add(objecttest.Pod("m1", 100).InGang("g", 1))
	w.run(patience)
	w.gangs.Sync()
	w.expectHolds("m1 on a")
	w.run(moment, "y-1", "z-1")
	w.expectHolds("m1 on b", "replacement-of-y-1 on a", "replacement-of-z-1 on a")
}

func TestRoomIsMadeForAPodGroupOnlyOnceItIsComplete(t *testing.T) {
	member := func(name string, share int) *objecttest.PodBuilder {
		return objecttest.Pod(name, share).Label("scheduling.x-k8s.io/pod-group", "g")
	}
	w := newWorld(t, objecttest.Pod("fixed", 10).On("a", 0), trainer("x-1").On("b", 0), member("worker", 100))
	w.throttled = 0
	w.run(moment)
	w.gangs.SetSize(w.mover.Book.Pending("worker"), 2, nil)
	w.run(moment)
	w.add(member("head", 0))
	w.run(moment, "x-1")
}

func TestAWaitingPodIsPatientForAWhile(t *testing.T) {
	w := newWorld(t, objecttest.Pod("fixed", 10).On("a", 0), trainer("x-1").On("b", 0), waiting("whole", 100))
	w.reportAge = 300
	w.run(patience)
	w.run(moment, "x-1")
}
