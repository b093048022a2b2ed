package book

import (
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/placement"
)

// SchedulerLag is how long after [Node.FreedAt] kube-scheduler may take to see the change.
const SchedulerLag = time.Second

// Reasons why a node takes no pod, however much room its cards have.
var (
	ErrUnknownNode = errors.New("the node is not in gpushare's book yet")
	ErrAgentAway   = errors.New("the node's gpushare agent is not ready")
	ErrPromised    = errors.New("the node's free CPU or memory is held for another pod")
)

// NodeSpec is the little that the scheduler keeps of a node.
type NodeSpec struct {
	Name        string
	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable placement.Host
	Extended    Extended
	Inventory   api.Inventory
	// Invalid says why the inventory could not be read.
	Invalid error
}

// NodeOf trims a node.
func NodeOf(object *corev1.Node) NodeSpec {
	spec := NodeSpec{Name: object.Name, Labels: object.Labels, Taints: object.Spec.Taints, Allocatable: hostOf(object.Status.Allocatable)}
	spec.Extended = extendedOf(object.Status.Allocatable)
	spec.Inventory, spec.Invalid = api.ParseInventory(object.Annotations)
	return spec
}

// Node is a node with what is booked on it. Only the [Book] changes it.
type Node struct {
	*placement.Node
	// present is false for a node that only pods name: they can be seen before it, and outlast it.
	present bool
	// promised counts the bookings in state [Promised].
	promised int
	spec     NodeSpec
	bookings []*Booking
	freedAt  time.Time
	// changes counts the changes to it and to its bookings.
	changes int
}

// Bookings yields the node's pods and holds. The book must not change meanwhile.
func (n *Node) Bookings() iter.Seq[*Booking] { return slices.Values(n.bookings) }

// Spec returns what the API server reports of the node, if it has such a node.
func (n *Node) Spec() (spec NodeSpec, exists bool) { return n.spec, n.present }

// FreedAt returns when the node last changed or lost a pod, which kube-scheduler sees too, though maybe later.
func (n *Node) FreedAt() time.Time { return n.freedAt }

// Closed says why the node takes no such pod, whatever is booked on it. A nil node is unknown.
func (n *Node) Closed(pod *Pod) error {
	switch {
	case n == nil || !n.present:
		return ErrUnknownNode
	case !pod.UsesGPU() || n.spec.Inventory.Ready:
		return nil
	case n.spec.Invalid != nil:
		return n.spec.Invalid
	}
	return ErrAgentAway
}

// Refuses says why the node takes no such pod now, cards aside.
// kube-scheduler judges CPU and memory, but it does not know what we promised.
func (n *Node) Refuses(pod *Pod) error {
	if err := n.Closed(pod); err != nil {
		return err
	}
	if n.promised > 0 && !n.HostFits(&pod.Needs) {
		return ErrPromised
	}
	return nil
}

// Admits reports whether an unbound pod's node selector, node affinity and tolerations allow the node.
// It stands in for kube-scheduler's filters where we must act without being offered nodes.
func (n *Node) Admits(pod *Pod) bool {
	if n.repels(pod, corev1.TaintEffectNoSchedule) || n.repels(pod, corev1.TaintEffectNoExecute) {
		return false
	}
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod.Object).Match(n.Object())
	return err == nil && matches
}

// Object returns as much of the node as a node selector reads.
func (n *Node) Object() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.spec.Name, Labels: n.spec.Labels}}
}

// Discourages reports whether a taint asks an unbound pod to prefer other nodes, as an autoscaler's does before it removes one.
func (n *Node) Discourages(pod *Pod) bool { return n.repels(pod, corev1.TaintEffectPreferNoSchedule) }

func (n *Node) repels(pod *Pod, effect corev1.TaintEffect) bool {
	for i := range n.spec.Taints {
		taint := &n.spec.Taints[i]
		if taint.Effect == effect && !corev1helpers.TolerationsTolerateTaint(logr.Discard(), pod.Object.Spec.Tolerations, taint, true) {
			return true
		}
	}
	return false
}
