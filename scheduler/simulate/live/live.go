// Package live reads a running cluster's nodes and pods as input for a simulation. It changes nothing there.
//
// The nodes are those with gpushare's cards that are not cordoned, less the CPU and memory of their pods with no share.
// The pods are the running and pending ones with a share, oldest first.
package live

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/simulate/packing"
)

// Snapshot is the nodes that have gpushare's cards and are not cordoned, and the pods that have not ended.
type Snapshot struct {
	nodes []book.NodeSpec
	pods  []*book.Pod
}

// Take lists the cluster a page at a time, and keeps little of each object.
func Take(ctx context.Context, client corev1client.CoreV1Interface) (*Snapshot, error) {
	var s Snapshot
	if err := each(ctx, client.Nodes().List, s.addNode); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	if err := each(ctx, client.Pods(metav1.NamespaceAll).List, s.addPod); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	slices.SortFunc(s.pods, book.OldestFirst)
	return &s, nil
}

func each[List, Item runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), take func(Item) error) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error { return take(item.(Item)) })
}

func (s *Snapshot) addNode(object *corev1.Node) error {
	node := book.NodeOf(object)
	if node.Invalid != nil {
		return fmt.Errorf("node %s: %w", node.Name, node.Invalid)
	}
	if len(node.Inventory.Cards) > 0 && !object.Spec.Unschedulable {
		s.nodes = append(s.nodes, node)
	}
	return nil
}

func (s *Snapshot) addPod(object *corev1.Pod) error {
	if pod := book.PodOf(object); !pod.Ended {
		pod.Object, pod.Labels = nil, ""
		s.pods = append(s.pods, pod)
	}
	return nil
}

// Nodes returns the nodes with their cards empty. Pods with no GPU stay where they are, and keep their CPU and memory.
func (s *Snapshot) Nodes() []packing.Node {
	nodes := make([]packing.Node, len(s.nodes))
	byName := make(map[string]*packing.Node, len(nodes))
	for i, node := range s.nodes {
		nodes[i] = packing.Node{Name: node.Name, Host: node.Allocatable, Cards: node.Inventory.Cards}
		byName[node.Name] = &nodes[i]
	}
	for _, pod := range s.pods {
		if node := byName[pod.Node]; node != nil && !pod.UsesGPU() {
			node.Host = node.Host.Minus(pod.Needs.Host)
		}
	}
	return nodes
}

// Pods returns the running and pending pods that ask for a share, oldest first. An empty namespace means all.
func (s *Snapshot) Pods(namespace string) []packing.Pod {
	var pods []packing.Pod
	for _, pod := range s.pods {
		if pod.UsesGPU() && (namespace == "" || pod.Namespace == namespace) {
			pods = append(pods, packing.Pod{Name: pod.String(), Pod: pod.Needs})
		}
	}
	return pods
}
