package extender

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
)

// reservationLifetime covers the way from filter to bind. A bind that comes later, as after a volume was made, chooses again.
const reservationLifetime = 30 * time.Second

// Filter chooses one of the offered nodes and reserves the pod's cards there, or says why it cannot.
func (e *Extender) Filter(object *corev1.Pod, offered []string) *extenderv1.ExtenderFilterResult {
	pod := book.PodOf(object)
	switch {
	case pod.IsPlaceholder():
		return refuseAll(offered, "are not for a placeholder, which only asks an autoscaler for a node")
	case pod.Invalid != nil:
		return refuseAll(offered, cannotTake+pod.Invalid.Error())
	}

	e.Book.Lock()
	defer e.Book.Unlock()
	e.Book.Inherit(pod)
	hold := e.Book.Booking(pod.UID)
	if hold != nil && hold.State >= book.Binding {
		return &extenderv1.ExtenderFilterResult{Error: book.ErrBinding.Error()}
	}
	if e.awaitsGang(pod) {
		return e.filterMember(pod, offered)
	}
	if hold != nil && hold.State == book.Promised && slices.Contains(offered, hold.Node.Name()) && hold.Check() == nil {
		return e.reserve(pod, choice{node: hold.Node.Node, cards: hold.Cards})
	}

	c := e.chooseOverClaim(pod, hold, offered)
	if c.node != nil {
		return e.reserve(pod, c)
	}
	if hold != nil && hold.State == book.Reserved {
		e.Book.Release(pod.UID)
	}
	w := e.await(pod)
	w.filtered, w.offered, w.fragmented = true, nil, c.fragmented
	if e.mayPreempt(pod) {
		w.offered = e.known(offered)
	}
	return refuse(c.refusals...)
}

// choice is a place for a pod, or why there is none.
type choice struct {
	node  *placement.Node
	cards api.Placement
	// alternatives, if any, are all the nodes that fit, for kube-scheduler to choose among.
	alternatives []*placement.Node

	refusals []refusal
	// fragmented says that an offered node would fit if it were empty.
	fragmented bool
}

func (e *Extender) choose(pod *book.Pod, offered []string) choice {
	var c choice
	nodes := e.sortOut(pod, offered)
	for _, candidates := range [][]*placement.Node{nodes.open, nodes.discouraged} {
		var fits bool
		if c.node, c.cards, fits = e.Book.Cluster.Choose(&pod.Needs, candidates); !fits {
			continue
		}
		if hasPreferences(&pod.Object.Spec) {
			c.alternatives = e.Book.Cluster.Fitting(&pod.Needs, candidates)
		}
		return c
	}
	c = choice{}
	c.refusals, c.fragmented = e.refusals(pod, nodes)
	return c
}

func (e *Extender) reserve(pod *book.Pod, c choice) *extenderv1.ExtenderFilterResult {
	if err := e.Book.Hold(pod, book.Reserved, e.Book.Node(c.node.Name()), c.cards, reservationLifetime); err != nil {
		return &extenderv1.ExtenderFilterResult{Error: err.Error()}
	}
	delete(e.waiters, pod.UID)
	// Given one node, kube-scheduler skips its scoring.
	names := []string{c.node.Name()}
	if len(c.alternatives) > 0 {
		names = namesOf(c.alternatives)
	}
	return &extenderv1.ExtenderFilterResult{NodeNames: &names}
}
