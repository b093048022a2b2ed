package inspect

import (
	"context"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// machine is the little that is kept of a node.
type machine struct {
	book.NodeSpec
	ready, cordoned bool
	// degraded is what the agent says is wrong.
	degraded string
	// known is whether an agent has ever found an NVIDIA device here.
	known bool
	// rival is whether another device plugin offers GPUs here.
	rival  bool
	system corev1.NodeSystemInfo
}

func machineOf(node *corev1.Node) machine {
	m := machine{NodeSpec: book.NodeOf(node), cordoned: node.Spec.Unschedulable, rival: api.HasRivalResource(node.Status.Allocatable), system: node.Status.NodeInfo}
	_, m.known = node.Annotations[api.AnnotationInventory]
	m.ready = !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
	for _, condition := range node.Status.Conditions {
		if condition.Type == api.NodeDegraded && condition.Status == corev1.ConditionTrue {
			m.degraded = condition.Message
		}
	}
	return m
}

const notReady, cordoned = "the node is not ready", "the node is cordoned"

// problems say why the node, or a part of it, takes no new pods.
func (m machine) problems() []string {
	problems := slices.Concat(m.nodeComplaints(), m.cardComplaints())
	switch {
	case m.Invalid != nil:
		return []string{m.Invalid.Error()}
	case !m.ready:
		return append(problems, notReady)
	case m.cordoned:
		return append(problems, cordoned)
	case !m.Inventory.Ready && len(problems) == 0:
		return []string{"its agent is starting or leaving, so it takes no new pods"}
	}
	return problems
}

// nodeComplaints are the parts of the agent's condition that its inventory does not also tell.
func (m machine) nodeComplaints() []string {
	return slices.DeleteFunc(strings.Split(m.degraded, "; "), func(part string) bool {
		return part == "" || slices.ContainsFunc(m.Inventory.Cards, func(card api.Card) bool { return strings.HasPrefix(part, card.UUID) })
	})
}

// cardComplaints names together the cards that have the same trouble.
func (m machine) cardComplaints() (complaints []string) {
	indexes := map[string][]string{}
	for i, card := range m.Inventory.Cards {
		if card.Fault != "" {
			indexes[card.Fault] = append(indexes[card.Fault], strconv.Itoa(i))
		} else if card.WholeOnly != "" {
			trouble := "is offered whole only: it " + card.WholeOnly
			indexes[trouble] = append(indexes[trouble], strconv.Itoa(i))
		}
	}
	for trouble, cards := range indexes {
		which := "GPU "
		if len(cards) > 1 {
			which = "each of GPUs "
		}
		complaints = append(complaints, which+strings.Join(cards, ", ")+" "+trouble)
	}
	slices.Sort(complaints)
	return complaints
}

// machines lists the nodes that have the labels. If names are given, it may leave out the others.
func (c *Client) machines(ctx context.Context, selector string, names ...string) ([]machine, error) {
	return byNode(names, func(name string) ([]machine, error) {
		options := metav1.ListOptions{LabelSelector: selector}
		if name != "" {
			options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
		}
		return listAll(ctx, c.kube.CoreV1().Nodes().List, options, machineOf)
	})
}

// tenants lists the pods that hold or wait for a share, in a namespace or with "" in all. If nodes are given, it may leave out the others' pods.
func (c *Client) tenants(ctx context.Context, namespace string, nodes ...string) ([]*book.Pod, error) {
	pods, err := byNode(nodes, func(node string) ([]*book.Pod, error) {
		options := metav1.ListOptions{LabelSelector: api.LabelTenant + "=true", FieldSelector: livePods(node)}
		return listAll(ctx, c.kube.CoreV1().Pods(namespace).List, options, book.PodOf)
	})
	return slices.DeleteFunc(pods, func(pod *book.Pod) bool { return !pod.UsesGPU() }), err
}
