// Package autoscale shows node autoscalers the pods that they cannot see.
//
// An autoscaler adds up a node's free shares. If they are enough but spread over several cards,
// it takes the waiting pod to fit, and adds no node. A placeholder asks for the same, on a node that has no tenants.
// It has the pod's priority, node selector, node affinity and tolerations, but no volumes. A pod that would not fit an
// empty node of the present kinds gets none.
package autoscale

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/resource"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// maxPlaceholders bounds how much is asked for at once. Further pods get theirs as the first find room.
const maxPlaceholders = 100

// Pods creates and deletes pods in the scheduler's own namespace, where they use no tenant's quota.
type Pods interface {
	Create(ctx context.Context, pod *corev1.Pod, options metav1.CreateOptions) (*corev1.Pod, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

// Placeholders keeps one placeholder for each pod that needs it. The extender refuses them every node, so none ever runs.
type Placeholders struct {
	Book *book.Book
	Pods Pods
	// Owner is the scheduler's own pod, so that placeholders do not outlast gpushare.
	Owner corev1.ObjectReference
}

// Sync makes the placeholders those of the waiting pods, which are in order of importance.
func (p Placeholders) Sync(ctx context.Context, waiting []*corev1.Pod) error {
	surplus := p.existing()
	var errs []error
	for _, pod := range waiting[:min(len(waiting), maxPlaceholders)] {
		if name := nameFor(pod); surplus.Has(name) {
			surplus.Delete(name)
		} else if _, err := p.Pods.Create(ctx, p.placeholder(pod), metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			errs = append(errs, fmt.Errorf("create a placeholder for %s/%s: %w", pod.Namespace, pod.Name, err))
		}
	}
	for name := range surplus {
		if err := p.Pods.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("delete %s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

func (p Placeholders) existing() sets.Set[string] {
	p.Book.Lock()
	defer p.Book.Unlock()
	names := sets.New[string]()
	for pod := range p.Book.AllPending() {
		if pod.Namespace == p.Owner.Namespace && pod.IsPlaceholder() {
			names.Insert(pod.Name)
		}
	}
	return names
}

func nameFor(pod *corev1.Pod) string { return "placeholder-" + string(pod.UID) }

func (p Placeholders) placeholder(pod *corev1.Pod) *corev1.Pod {
	totals := resource.PodRequests(pod, resource.PodResourcesOptions{})
	affinity := &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			LabelSelector:     &metav1.LabelSelector{MatchLabels: map[string]string{api.LabelTenant: "true"}},
			NamespaceSelector: &metav1.LabelSelector{},
			TopologyKey:       corev1.LabelHostname,
		}},
	}}
	if pod.Spec.Affinity != nil {
		affinity.NodeAffinity = pod.Spec.Affinity.NodeAffinity
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       p.Owner.Namespace,
			Name:            nameFor(pod),
			Labels:          map[string]string{api.LabelPlaceholderFor: string(pod.UID)},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: p.Owner.Name, UID: p.Owner.UID}},
		},
		Spec: corev1.PodSpec{
			SchedulerName:                pod.Spec.SchedulerName,
			PriorityClassName:            pod.Spec.PriorityClassName,
			NodeSelector:                 pod.Spec.NodeSelector,
			Tolerations:                  pod.Spec.Tolerations,
			Affinity:                     affinity,
			AutomountServiceAccountToken: new(false),
			Containers: []corev1.Container{{
				Name:      "placeholder",
				Image:     "registry.k8s.io/pause:3.10",
				Resources: corev1.ResourceRequirements{Requests: totals, Limits: totals},
			}},
		},
	}
}
