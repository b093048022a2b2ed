package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"gpushare.io/gpushare/scheduler/speculate/mover"
)

// Objects implements [mover.Objects]. It keeps no cache: few pods are migratable, and each is looked at once.
type Objects struct {
	Client kubernetes.Interface
}

// Controller implements [mover.Objects].
func (o Objects) Controller(ctx context.Context, namespace string, owner *metav1.OwnerReference) (mover.Controller, error) {
	var options metav1.GetOptions
	// The clients return an empty object along with an error.
	switch owner.Kind {
	case "Job":
		job, err := o.Client.BatchV1().Jobs(namespace).Get(ctx, owner.Name, options)
		return mover.Controller{Template: &job.Spec.Template, Job: &job.Spec}, err
	case "ReplicaSet":
		set, err := o.Client.AppsV1().ReplicaSets(namespace).Get(ctx, owner.Name, options)
		return mover.Controller{Template: &set.Spec.Template}, err
	case "StatefulSet":
		set, err := o.Client.AppsV1().StatefulSets(namespace).Get(ctx, owner.Name, options)
		return mover.Controller{Template: &set.Spec.Template}, err
	}
	return mover.Controller{}, fmt.Errorf("cannot read a %s", owner.Kind)
}

// NamespaceLabels implements [mover.Objects].
func (o Objects) NamespaceLabels(ctx context.Context, name string) (map[string]string, error) {
	namespace, err := o.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	return namespace.Labels, err
}

// VolumeNodes implements [mover.Objects].
func (o Objects) VolumeNodes(ctx context.Context, namespace, name string) (*corev1.NodeSelector, error) {
	claim, err := o.Client.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	volume, err := o.Client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	switch {
	case err != nil:
		return nil, err
	case volume.Spec.NodeAffinity != nil:
		return volume.Spec.NodeAffinity.Required, nil
	case volume.Spec.HostPath != nil:
		return nil, mover.ErrLocalVolume
	}
	return nil, nil
}
