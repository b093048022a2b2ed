package extender

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

const (
	// maxReasons keeps an event readable, and within the API server's limit.
	maxReasons = 6
	// maxExplanations bounds the work of one round, as each looks at every node.
	maxExplanations = 50
)

// explain says by how much the cards are short for pods that kube-scheduler refuses by a node's totals.
// It does not ask us about those nodes, and its own event says only "Insufficient".
func (e *Extender) explain(context.Context) {
	var pods []*book.Pod
	e.Book.Locked(func() {
		maps.DeleteFunc(e.explained, func(uid types.UID, _ string) bool { return e.Book.Pending(uid) == nil })
		for pod := range e.Book.AllPending() {
			verdict := pod.Unschedulable()
			if len(pods) < maxExplanations && verdict != e.explained[pod.UID] && !pod.IsPlaceholder() &&
				strings.Contains(verdict, "Insufficient "+string(api.ResourceShare)) {
				e.explained[pod.UID] = verdict
				pods = append(pods, pod)
			}
		}
	})
	for _, pod := range pods {
		var message string
		e.Book.Locked(func() {
			if e.Book.Booking(pod.UID) == nil {
				message = e.shortage(pod)
			}
		})
		if message != "" {
			e.Events.Event(pod.Reference(), corev1.EventTypeWarning, "InsufficientGPU", message)
		}
	}
}

// shortage describes the GPU nodes that the pod may run on and does not fit. It is empty if it fits them all.
func (e *Extender) shortage(pod *book.Pod) string {
	var names []string
	for node := range e.Book.Nodes() {
		if len(node.Cards()) > 0 && node.Admits(pod) {
			names = append(names, node.Name())
		}
	}
	if len(names) == 0 {
		return "No node that the pod may run on has GPUs from a gpushare agent"
	}
	nodes := e.sortOut(pod, names)
	usable := nodes.usable()
	fitting := sets.New(e.Book.Cluster.Fitting(&pod.Needs, usable)...)
	nodes.open, nodes.discouraged = slices.DeleteFunc(usable, fitting.Has), nil

	refusals, _ := e.refusals(pod, nodes)
	var parts []string
	for _, r := range refusals[:min(len(refusals), maxReasons)] {
		parts = append(parts, fmt.Sprintf("%d node(s) %s", r.count, r.reason))
	}
	return strings.Join(parts, "; ")
}
