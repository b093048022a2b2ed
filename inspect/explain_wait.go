package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
)

const maxNodeReasons = 6

func (c *Client) explainWait(ctx context.Context, e *Explanation, pod *book.Pod) {
	spec := &pod.Object.Spec
	for _, gate := range spec.SchedulingGates {
		if gate.Name == api.GateGang {
			e.reason("It is in gang %s, whose members start together once all of them exist and fit.", pod.Gang.Name)
		} else {
			e.reason("The scheduling gate %s holds it back, until whatever added that removes it.", gate.Name)
		}
	}
	if node := pod.Object.Status.NominatedNodeName; node != "" {
		e.reason("Pods are being evicted from %s to make room for it.", node)
	}
	if verdict := api.Condition(pod.Object, corev1.PodScheduled).Message; len(spec.SchedulingGates) == 0 && verdict != "" {
		// What the stock plugins add about making room knows nothing of cards.
		verdict, _, _ = strings.Cut(verdict, " preemption: ")
		e.reason("Scheduler %s last said: %s", pod.Scheduler, strings.TrimSuffix(verdict, " no new claims to deallocate,"))
	} else if len(spec.SchedulingGates) == 0 {
		e.reason("Scheduler %s has not judged it. If that lasts, run `gpushare doctor`.", pod.Scheduler)
	}
	if !pod.UsesGPU() {
		return
	}
	if verdicts, err := c.judgeNodes(ctx, pod); err != nil {
		e.note("What is free now is unknown: %v", err)
	} else {
		e.explainRoom(verdicts)
		if len(verdicts[hasRoom]) > 0 && len(spec.SchedulingGates) == 0 {
			e.reason("Only GPUs were checked: CPU, memory, volumes or pod affinity may be in the way.")
		}
	}
}

// judgeNodes groups the GPU nodes by what keeps the pod off them. It fills a scheduler's book with what is bound,
// which lacks the places that the real one keeps for waiting pods.
func (c *Client) judgeNodes(ctx context.Context, pod *book.Pod) (map[string][]string, error) {
	var (
		machines []machine
		pods     []*book.Pod
	)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { machines, err = c.machines(ctx, ""); return err })
	group.Go(func() (err error) { pods, err = c.tenants(ctx, ""); return err })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	b := book.New(placement.BestFit, c.now)
	for _, m := range machines {
		b.SetNode(m.NodeSpec)
	}
	b.ReplacePods(pods)
	byVerdict := map[string][]string{}
	for _, m := range machines {
		if m.known {
			verdict := verdictOn(m, b.Node(m.Name), pod)
			byVerdict[verdict] = append(byVerdict[verdict], m.Name)
		}
	}
	return byVerdict, nil
}

func (e *Explanation) explainRoom(byVerdict map[string][]string) {
	if len(byVerdict) == 0 {
		e.reason("No node has GPUs from gpushare. `gpushare doctor` can say why.")
	}
	verdicts := slices.SortedFunc(maps.Keys(byVerdict), func(a, b string) int {
		// That some node has room matters most, however few they are.
		weight := func(verdict string) int {
			if verdict == hasRoom {
				return 1 << 30
			}
			return len(byVerdict[verdict])
		}
		return cmp.Or(cmp.Compare(weight(b), weight(a)), strings.Compare(a, b))
	})
	others := 0
	for i, verdict := range verdicts {
		if names := slices.Sorted(slices.Values(byVerdict[verdict])); i < maxNodeReasons {
			e.reason("On %s: %s.", someOf(names), verdict)
		} else {
			others += len(names)
		}
	}
	if others > 0 {
		e.reason("It does not fit %s either.", count(others, "other node"))
	}
}

const hasRoom = "the GPUs have room, unless that is kept for another waiting pod"

func verdictOn(m machine, node *book.Node, pod *book.Pod) string {
	if !node.Admits(pod) {
		return whyKeptOff(m, pod)
	}
	if err := node.Closed(pod); err != nil {
		return err.Error()
	}
	if _, err := fit.Place(pod.Needs.Request, node.Cards(), fit.BestFit); err != nil {
		return err.Error()
	}
	return hasRoom
}

func whyKeptOff(m machine, pod *book.Pod) string {
	taint, found := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), m.Taints, pod.Object.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	switch {
	case !found:
		return "its node selector or node affinity keeps it off"
	case !m.ready:
		return notReady
	case m.cordoned:
		return cordoned
	}
	return "it does not tolerate the taint " + taint.ToString()
}
