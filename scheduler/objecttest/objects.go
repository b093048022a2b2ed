// Package objecttest builds the nodes and pods that the scheduler's tests and benchmarks feed it.
package objecttest

import (
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
)

// GiB is a gibibyte, and CardMemory what each card has: a share's part is one GiB.
const (
	GiB        = int64(1) << 30
	CardMemory = 100 * GiB
)

// Card returns the UUID of a node's card.
func Card(node string, index int) string { return fmt.Sprintf("GPU-%s-%d", node, index) }

// NodeBuilder describes a node.
type NodeBuilder struct {
	node      corev1.Node
	inventory api.Inventory
}

// Node starts a node with a ready agent, that many H100s, 64 cores and 512 GiB.
func Node(name string, gpus int) *NodeBuilder {
	b := &NodeBuilder{inventory: api.Inventory{Ready: true}}
	b.node.ObjectMeta = metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}
	b.node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourcePods: resource.MustParse("110"),
		api.ResourceShare:   *resource.NewQuantity(int64(gpus)*api.WholeGPU, resource.DecimalSI),
		api.ResourceMemory:  *resource.NewQuantity(int64(gpus)*CardMemory, resource.BinarySI),
	}
	for i := range gpus {
		b.inventory.Cards = append(b.inventory.Cards, api.Card{UUID: Card(name, i), Model: "H100", Memory: CardMemory})
	}
	return b.Host(64000, 512*GiB)
}

// Host sets the node's CPU, in thousandths of a core, and its memory.
func (b *NodeBuilder) Host(cpu, memory int64) *NodeBuilder {
	setHost(b.node.Status.Allocatable, cpu, memory)
	return b
}

func setHost(resources corev1.ResourceList, cpu, memory int64) {
	resources[corev1.ResourceCPU] = *resource.NewMilliQuantity(cpu, resource.DecimalSI)
	resources[corev1.ResourceMemory] = *resource.NewQuantity(memory, resource.BinarySI)
}

// Model sets the model of every card.
func (b *NodeBuilder) Model(model string) *NodeBuilder {
	for i := range b.inventory.Cards {
		b.inventory.Cards[i].Model = model
	}
	return b
}

// Agent sets whether the agent is ready.
func (b *NodeBuilder) Agent(ready bool) *NodeBuilder {
	b.inventory.Ready = ready
	return b
}

// Taint adds a taint.
func (b *NodeBuilder) Taint(effect corev1.TaintEffect) *NodeBuilder {
	b.node.Spec.Taints = append(b.node.Spec.Taints, corev1.Taint{Key: "example.com/taint", Effect: effect})
	return b
}

// Object returns a copy of the node.
func (b *NodeBuilder) Object() *corev1.Node {
	node := b.node.DeepCopy()
	node.Annotations = map[string]string{api.AnnotationInventory: b.inventory.Encode()}
	return node
}

// PodBuilder describes a pod with one container.
type PodBuilder struct{ pod corev1.Pod }

// Pod starts a pod with that share, which may be none. Its UID is its name.
func Pod(name string, share int) *PodBuilder {
	resources := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	if share > 0 {
		resources.Limits[api.ResourceShare] = *resource.NewQuantity(int64(share), resource.DecimalSI)
	}
	return &PodBuilder{corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none", Resources: resources}}},
	}}
}

// Memory sets the pod's GPU memory.
func (b *PodBuilder) Memory(bytes int64) *PodBuilder {
	b.pod.Spec.Containers[0].Resources.Limits[api.ResourceMemory] = *resource.NewQuantity(bytes, resource.BinarySI)
	return b
}

// Host sets the CPU, in thousandths of a core, and the memory that the pod requests.
func (b *PodBuilder) Host(cpu, memory int64) *PodBuilder {
	setHost(b.pod.Spec.Containers[0].Resources.Requests, cpu, memory)
	return b
}

// Priority sets the pod's priority.
func (b *PodBuilder) Priority(priority int32) *PodBuilder {
	b.pod.Spec.Priority = &priority
	return b
}

// Annotate sets an annotation.
func (b *PodBuilder) Annotate(key, value string) *PodBuilder {
	metav1.SetMetaDataAnnotation(&b.pod.ObjectMeta, key, value)
	return b
}

// Label sets a label.
func (b *PodBuilder) Label(key, value string) *PodBuilder {
	metav1.SetMetaDataLabel(&b.pod.ObjectMeta, key, value)
	return b
}

// InGang makes the pod a member of a gang of that size.
func (b *PodBuilder) InGang(name string, size int) *PodBuilder {
	return b.Annotate(api.AnnotationGang, name).Annotate(api.AnnotationGangSize, strconv.Itoa(size))
}

// OwnedBy gives the pod a controller of that kind, whose UID is its name.
func (b *PodBuilder) OwnedBy(kind, name string) *PodBuilder {
	version := "apps/v1"
	if kind == "Job" {
		version = "batch/v1"
	}
	b.pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: version, Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
	return b
}

// On makes the pod run on the node, placed on those cards if any are given.
func (b *PodBuilder) On(node string, cards ...int) *PodBuilder {
	b.pod.Spec.NodeName = node
	b.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	if len(cards) == 0 {
		return b
	}
	placement := api.Placement{}
	for _, card := range cards {
		placement["main"] = append(placement["main"], Card(node, card))
	}
	return b.Annotate(api.AnnotationPlacement, placement.Encode())
}

// Unschedulable gives the pod kube-scheduler's verdict.
func (b *PodBuilder) Unschedulable(message string) *PodBuilder {
	b.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message}}
	return b
}

// Deleted marks the pod as one that should be gone by the deadline.
func (b *PodBuilder) Deleted(deadline time.Time) *PodBuilder {
	b.pod.DeletionTimestamp = &metav1.Time{Time: deadline}
	return b
}

// With changes anything else.
func (b *PodBuilder) With(change func(*corev1.Pod)) *PodBuilder {
	change(&b.pod)
	return b
}

// Object returns a copy of the pod.
func (b *PodBuilder) Object() *corev1.Pod { return b.pod.DeepCopy() }
