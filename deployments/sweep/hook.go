package sweep

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
)

// hook is what the chart leaves behind to sweep: a Deployment, a ServiceAccount, a ClusterRole and its binding, of one name.
// No order of deleting them leaves the right to delete the last. So the role owns the rest, and the garbage collector does it.
type hook struct {
	roles metadata.ResourceInterface
	role  *metav1.PartialObjectMetadata
}

// tieHook makes the role the owner of the rest, and the namespace the role's, in case that is deleted first.
func tieHook(ctx context.Context, client metadata.Interface, namespace, name string) (hook, error) {
	home, err := client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, namespace, metav1.GetOptions{})
	if err != nil {
		return hook{}, err
	}
	h := hook{roles: client.Resource(rbacv1.SchemeGroupVersion.WithResource("clusterroles"))}
	h.role, err = setOwner(ctx, h.roles, name, metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: namespace, UID: home.UID})
	if err != nil {
		return hook{}, err
	}
	role := metav1.OwnerReference{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: name, UID: h.role.UID}
	for _, objects := range []metadata.ResourceInterface{
		client.Resource(rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings")),
		client.Resource(corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Namespace(namespace),
		client.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(namespace),
	} {
		if _, err := setOwner(ctx, objects, name, role); err != nil {
			return hook{}, err
		}
	}
	return h, nil
}

// remove spares the hook of a later uninstall.
func (h hook) remove(ctx context.Context) error {
	return h.roles.Delete(ctx, h.role.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(h.role.UID))})
}

func setOwner(ctx context.Context, objects metadata.ResourceInterface, name string, owner metav1.OwnerReference) (*metav1.PartialObjectMetadata, error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"ownerReferences": []metav1.OwnerReference{owner}}})
	if err != nil {
		return nil, err
	}
	object, err := objects.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return nil, fmt.Errorf("tying the sweep's objects together: %w", err)
	}
	return object, nil
}
