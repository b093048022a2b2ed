package kube

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// Gangs makes the calls that a [gang.Runner] needs.
type Gangs struct {
	Pods
	Dynamic dynamic.Interface
}

// Call removes our gate from the pod and wakes it, in one write.
func (g Gangs) Call(ctx context.Context, pod *book.Pod) error {
	return g.wake(ctx, pod, map[string]any{"schedulingGates": []any{map[string]string{"name": api.GateGang, "$patch": "delete"}}})
}

// MinMember reads the size of the pod's gang. A plain read, unlike a watch, works whenever the PodGroup's kind is installed.
func (g Gangs) MinMember(ctx context.Context, pod *book.Pod) (int, error) {
	kind := pod.Gang.PodGroup
	group, err := g.Dynamic.Resource(kind).Namespace(pod.Namespace).Get(ctx, pod.Gang.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return 0, errors.New("there is no PodGroup of that name in " + kind.GroupVersion().String())
	} else if err != nil {
		return 0, err
	}
	size, _, err := unstructured.NestedInt64(group.Object, "spec", "minMember")
	if err != nil {
		return 0, err
	} else if size > api.MaxGangSize {
		return 0, fmt.Errorf("its PodGroup has a minMember of %d, and the limit is %d", size, api.MaxGangSize)
	}
	return int(max(size, 1)), nil
}
