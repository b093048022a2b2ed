package book

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/placement"
)

// Pod is the little that the scheduler keeps of a pod. It never changes: a newer one takes its place.
type Pod struct {
	UID             types.UID
	Namespace, Name string
	Labels          Labels
	// Controller is the UID of the object that would replace the pod, if there is one.
	Controller types.UID
	Created    time.Time
	Priority   int32
	Needs      placement.Pod
	Extended   Extended
	// Exclusive names what no other pod on its node can have, such as a host port.
	Exclusive []string
	Gang      api.Gang
	Scheduler string
	// Service pods belong to a controller that keeps them running for ever.
	Service bool

	// Node is empty until the pod is bound.
	Node    string
	BoundAt time.Time
	// Cards is what the pod's annotation says, which may be nothing, or forged.
	Cards api.Placement
	// Deadline is when a pod that is being deleted should be gone.
	Deadline time.Time
	Ready    bool
	Ended    bool
	// Protected pods are never evicted: they asked not to be, or would only come back to the same node.
	Protected bool
	// Movable pods are migratable, and sure to be replaced.
	Movable bool
	// IP is how an agent is reached.
	IP string

	// Object is the whole pod. It is kept only until the pod is bound, unless it is migratable.
	Object *corev1.Pod
	// Invalid says what is wrong with the request. Needs has what could be read of it.
	Invalid error
}

// PodOf trims a pod.
func PodOf(object *corev1.Pod) *Pod {
	pod := &Pod{
		UID:       object.UID,
		Namespace: object.Namespace,
		Name:      object.Name,
		Labels:    labelsOf(object.Labels),
		Created:   object.CreationTimestamp.Time,
		Priority:  corev1helpers.PodPriority(object),
		Scheduler: object.Spec.SchedulerName,
		Node:      object.Spec.NodeName,
		BoundAt:   api.Condition(object, corev1.PodScheduled).LastTransitionTime.Time,
		Ready:     api.Condition(object, corev1.PodReady).Status == corev1.ConditionTrue,
		Ended:     api.Ended(object),
		Protected: api.DoNotDisrupt(object),
		IP:        object.Status.PodIP,
		Exclusive: exclusiveOf(object),
	}
	requests := resource.PodRequests(object, resource.PodResourcesOptions{UseStatusResources: true})
	pod.Needs.Host, pod.Extended = hostOf(requests), extendedOf(requests)
	pod.Needs.Request, pod.Invalid = api.ParsePod(object.Annotations, &object.Spec)
	if gang, err := api.ParseGang(object); err != nil {
		pod.Invalid = errors.Join(pod.Invalid, err)
	} else if gang.Name != "" {
		pod.Gang, pod.Needs.Gang = gang, GangKey(pod.Namespace, gang.Name)
	}
	if object.DeletionTimestamp != nil {
		pod.Deadline = object.DeletionTimestamp.Time
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		pod.setOwner(owner, api.HasReplacer(object))
	}
	if request := pod.Needs.Request; request.Migratable {
		pod.Object, pod.Movable = object, api.CheckMovable(object) == nil
		// Only a pod on part of one card has anything to gain from an idle one.
		pod.Needs.Borrows = pod.Movable && len(request.Containers) == 1 && request.Containers[0].GPUs == 1 && pod.Needs.Share() < api.WholeGPU
	}
	if pod.Node == "" {
		pod.Object = object
	} else if cards, err := api.ParsePlacement(object.Annotations); err == nil {
		pod.Cards = cards
	}
	return pod
}

func (p *Pod) setOwner(owner *metav1.OwnerReference, replaces bool) {
	p.Service = !replaces || owner.Kind == "ReplicaSet" || owner.Kind == "StatefulSet"
	if !replaces {
		p.Protected = true
		return
	}
	p.Controller = owner.UID
	// Replicas are kept apart so that one failed card does not take them all. A Job's pods are better packed.
	if owner.Kind != "Job" {
		p.Needs.Owner = string(owner.UID)
	}
}

func (p *Pod) String() string { return p.Namespace + "/" + p.Name }

// UsesGPU reports whether the pod asks for a share.
func (p *Pod) UsesGPU() bool { return len(p.Needs.Request.Containers) > 0 }

// IsPlaceholder reports whether the pod only stands for another before an autoscaler.
func (p *Pod) IsPlaceholder() bool { return p.Labels.Has(api.LabelPlaceholderFor) }

// MayPreempt reports whether an unbound pod's class lets it evict others.
func (p *Pod) MayPreempt() bool {
	return ptr.Deref(p.Object.Spec.PreemptionPolicy, "") != corev1.PreemptNever
}

// Reference names the pod in an event.
func (p *Pod) Reference() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: p.Namespace, Name: p.Name, UID: p.UID}
}

// Unschedulable returns why kube-scheduler last found no node for the pod, if it is still unbound.
func (p *Pod) Unschedulable() string {
	if p.Object == nil {
		return ""
	}
	if scheduled := api.Condition(p.Object, corev1.PodScheduled); scheduled.Reason == corev1.PodReasonUnschedulable {
		return scheduled.Message
	}
	return ""
}

func hostOf(resources corev1.ResourceList) placement.Host {
	return placement.Host{CPU: resources.Cpu().MilliValue(), Memory: resources.Memory().Value()}
}
