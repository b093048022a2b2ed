package kube

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

const journalKey = "moves.json"

// Journal keeps the mover's journal in a ConfigMap, which must exist.
type Journal struct {
	Client kubernetes.Interface
	Name   types.NamespacedName
}

// Load implements [mover.Store].
func (j Journal) Load(ctx context.Context) ([]byte, error) {
	object, err := j.Client.CoreV1().ConfigMaps(j.Name.Namespace).Get(ctx, j.Name.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return []byte(object.Data[journalKey]), nil
}

// Save implements [mover.Store].
func (j Journal) Save(ctx context.Context, data []byte) error {
	patch, err := json.Marshal(map[string]any{"data": map[string]string{journalKey: string(data)}})
	if err != nil {
		return err
	}
	_, err = j.Client.CoreV1().ConfigMaps(j.Name.Namespace).Patch(ctx, j.Name.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
