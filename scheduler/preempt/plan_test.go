package preempt_test

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/scheduler/placement"
	"gpushare.io/gpushare/scheduler/preempt"
)

type pods = []*objecttest.PodBuilder

func on(card int, name string, share int) *objecttest.PodBuilder {
	return objecttest.Pod(name, share).On("a", card)
}

func urgent(share int) *objecttest.PodBuilder { return objecttest.Pod("urgent", share).Priority(9) }

func inGang(pod *objecttest.PodBuilder) *objecttest.PodBuilder {
	return pod.InGang("g", 2)
}

func plan(gpus int, running pods, pod *objecttest.PodBuilder) (preempt.Plan, error) {
	b := book.New(placement.BestFit, func() time.Time { return time.Unix(1000, 0) })
	b.SetNode(book.NodeOf(objecttest.Node("a", gpus).Host(8000, 0).Object()))
	b.SetBudget(&book.Budget{Namespace: "default", Selector: labels.SelectorFromSet(labels.Set{"budget": "one"}), Allowed: 1})
	for _, other := range running {
		b.SetPod(book.PodOf(other.Object()))
	}
	return preempt.On(b, b.Node("a"), book.PodOf(pod.Object()), nil)
}

func TestVictims(t *testing.T) {
	cases := map[string]struct {
		gpus    int
		running pods
		pod     *objecttest.PodBuilder
		want    []string
		err     error
	}{
		"come from one card": {
			gpus: 2, running: pods{on(0, "a", 30), on(0, "fixed", 70).Priority(9), on(1, "b", 30), on(1, "c", 30), on(1, "also-fixed", 40).Priority(9)},
			pod: urgent(60), want: []string{"b", "c"},
		},
		"are as few as will do": {
			gpus: 2, running: pods{on(0, "a", 25), on(0, "b", 25), on(0, "fixed", 50).Priority(9), on(1, "c", 20), on(1, "d", 50), on(1, "e", 30)},
			pod: urgent(50), want: []string{"d"},
		},
		"are two unimportant pods rather than one more important": {
			gpus: 2, running: pods{on(0, "a", 50), on(0, "b", 50), on(1, "c", 100).Priority(1)},
			pod: urgent(100), want: []string{"a", "b"},
		},
		"free GPU memory too": {
			gpus: 1, running: pods{on(0, "busy", 80).Memory(10 * objecttest.GiB), on(0, "large", 1).Memory(80 * objecttest.GiB)},
			pod: urgent(10).Memory(50 * objecttest.GiB), want: []string{"large"},
		},
		"free CPU too, and no more are taken than both need": {
			gpus: 1, running: pods{on(0, "a", 50), on(0, "hungry", 50).Host(8000, 0)},
			pod: urgent(50).Host(1000, 0), want: []string{"hungry"},
		},
		"are one pod on two cards rather than two pods": {
			gpus: 4, running: pods{on(0, "a", 100), on(1, "b", 100), objecttest.Pod("pair", 200).On("a", 2, 3)},
			pod: urgent(200), want: []string{"pair"},
		},
		"are none if an ending pod leaves room enough": {
			gpus: 2, running: pods{on(0, "ending", 100).Priority(9).Deleted(time.Unix(1000, 0)), on(1, "a", 100)},
			pod: urgent(100),
		},
		"are taken although another pod is stuck in ending": {
			gpus: 2, running: pods{on(0, "stuck", 100).Deleted(time.Unix(1, 0)), on(1, "a", 100)},
			pod: urgent(100), want: []string{"a"},
		},
		"stay within a budget": {
			gpus: 2, running: pods{on(0, "a", 50).Label("budget", "one"), on(0, "b", 50).Label("budget", "one"), on(1, "c", 100).Priority(1)},
			pod: urgent(100), want: []string{"c"},
		},
		"are not found past a budget": {
			gpus: 1, running: pods{on(0, "a", 50).Label("budget", "one"), on(0, "b", 50).Label("budget", "one")},
			pod: urgent(100), err: preempt.ErrBudget,
		},
		"are a lone pod rather than a gang with a member on another card": {
			gpus: 2, running: pods{inGang(on(0, "a", 100)), inGang(objecttest.Pod("b", 100).On("elsewhere", 0)), on(1, "c", 100)},
			pod: urgent(100), want: []string{"c"},
		},
		"are a lone pod rather than a gang with a member on the same card": {
			gpus: 1, running: pods{inGang(on(0, "a", 50)), inGang(objecttest.Pod("b", 50).On("elsewhere", 0)), on(0, "c", 50)},
			pod: urgent(50), want: []string{"c"},
		},
		"are a more important pod if a budget would let only part of a gang go": {
			gpus: 3, running: pods{inGang(on(0, "a", 100)).Label("budget", "one"), inGang(on(1, "b", 100)).Label("budget", "one"), on(2, "c", 100).Priority(1)},
			pod: urgent(100), want: []string{"c"},
		},
		"are not on a card that has a member of the pod's own gang": {
			gpus: 2, running: pods{inGang(on(0, "fellow", 40)).Priority(9), on(0, "a", 60), on(1, "b", 100).Priority(1)},
			pod: inGang(urgent(40)), want: []string{"b"},
		},
		"are never the pod's own gang": {
			gpus: 2, running: pods{inGang(on(0, "a", 100)), inGang(on(1, "b", 100))},
			pod: inGang(urgent(100)), err: preempt.ErrNoRoom,
		},
		"are never equals, protected, or a DaemonSet's": {
			gpus: 3, running: pods{on(0, "a", 100).Priority(9), on(1, "b", 100).Annotate("karpenter.sh/do-not-disrupt", "true"), on(2, "c", 100).OwnedBy("DaemonSet", "d")},
			pod: urgent(10), err: preempt.ErrNoRoom,
		},
		"are not taken for a model that the node lacks": {
			gpus: 1, running: pods{on(0, "a", 100)},
			pod: urgent(10).Annotate(api.AnnotationModels, "A100"), err: preempt.ErrNoRoom,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got, err := plan(c.gpus, c.running, c.pod)
			var names []string
			for _, victim := range got.Victims {
				names = append(names, victim.Name)
			}
			slices.Sort(names)
			if diff := cmp.Diff(c.want, names); diff != "" || !errors.Is(err, c.err) {
				t.Errorf("The error is %v, want %v; victims (-want +got):\n%s", err, c.err, diff)
			}
		})
	}
}

type tenant struct{ card, share, priority int }

// leastHarm tries every set of victims, and returns the highest priority in the best and its size.
func leastHarm(tenants []tenant, used [2]int, share int) (best []int) {
	for set := range uint(1) << len(tenants) {
		left, highest := used, 0
		for i, tenant := range tenants {
			if set>>i&1 == 1 {
				left[tenant.card], highest = left[tenant.card]-tenant.share, max(highest, tenant.priority)
			}
		}
		harm := []int{highest, bits.OnesCount(set)}
		if highest < 9 && min(left[0], left[1])+share <= api.WholeGPU && (best == nil || slices.Compare(harm, best) < 0) {
			best = harm
		}
	}
	return best
}

func TestNoSetOfVictimsIsLessImportantOrSmaller(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			tenants []tenant
			running pods
			used    [2]int
		)
		for i := range 9 {
			next := tenant{i % 2, rapid.IntRange(5, 50).Draw(t, "share"), rapid.IntRange(1, 4).Draw(t, "priority") * 3}
			if used[next.card]+next.share <= api.WholeGPU {
				used[next.card] += next.share
				tenants, running = append(tenants, next), append(running, on(next.card, fmt.Sprint(i), next.share).Priority(int32(next.priority)))
			}
		}
		share := rapid.IntRange(1, api.WholeGPU).Draw(t, "needed")

		var got []int
		if chosen, err := plan(2, running, urgent(share)); err == nil {
			got = []int{0, len(chosen.Victims)}
			for _, victim := range chosen.Victims {
				got[0] = max(got[0], int(victim.Priority))
			}
		}
		if best := leastHarm(tenants, used, share); !slices.Equal(best, got) {
			t.Fatalf("The victims' highest priority and number are %v; %v would do", got, best)
		}
	})
}

func TestPlansAreOrderedByHarm(t *testing.T) {
	victims := func(age int64, priorities ...int32) (plan preempt.Plan) {
		for _, priority := range priorities {
			plan.Victims = append(plan.Victims, &book.Pod{Priority: priority, Created: time.Unix(1000-age, 0)})
		}
		return plan
	}
	ordered := []preempt.Plan{victims(0), victims(0, -5, -5, -5), victims(0, 1), victims(9, 1), victims(0, 1, 0), victims(0, 1, 1), victims(0, 2)}
	for i := 1; i < len(ordered); i++ {
		if preempt.Compare(ordered[i-1], ordered[i]) >= 0 {
			t.Errorf("Plan %d is not less harmful than plan %d", i-1, i)
		}
	}
}
