package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"gpushare.io/gpushare/api"
)

const (
	labelComponent = "app.kubernetes.io/component"
	ourPods        = "app.kubernetes.io/name=gpushare," + labelComponent + " in (agent,scheduler)"
	pollInterval   = 500 * time.Millisecond
	maxInFlight    = 16
)

// sweepNodes sweeps those that have no agent, and returns how many had something to remove. It first waits, for at most
// patience, until all of gpushare's pods are gone, since one that is ending may still write.
func sweepNodes(ctx context.Context, client typedcorev1.CoreV1Interface, patience time.Duration) (int, error) {
	pods, err := awaitPods(ctx, client, patience)
	if err != nil {
		return 0, fmt.Errorf("listing gpushare's pods: %w", err)
	}
	nodes, err := client.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, fmt.Errorf("listing nodes: %w", err)
	}
	patches := plan(nodes.Items, pods)
	var writes errgroup.Group
	writes.SetLimit(maxInFlight)
	for node, patch := range patches {
		writes.Go(func() error {
			_, err := client.Nodes().Patch(ctx, node, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("node %s: %w", node, err)
			}
			return nil
		})
	}
	return len(patches), writes.Wait()
}

// awaitPods returns the pods that remain. Those on a node that is down never go.
func awaitPods(ctx context.Context, client typedcorev1.CoreV1Interface, patience time.Duration) ([]corev1.Pod, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		pods, err := client.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: ourPods})
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		if len(pods.Items) == 0 || !time.Now().Before(deadline) {
			return pods.Items, nil
		}
	}
}

// plan returns a patch for each node that needs one. Ephemeral resources stay for as long as there is a scheduler.
func plan(nodes []corev1.Node, pods []corev1.Pod) map[string][]byte {
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	served, hasScheduler := map[string]bool{}, false
	for _, pod := range pods {
		if pod.Labels[labelComponent] == "agent" {
			served[pod.Spec.NodeName] = true
		} else {
			hasScheduler = true
		}
	}
	stale := func(name corev1.ResourceName) bool {
		return api.IsAgentResource(name) || (api.IsEphemeral(name) && !hasScheduler)
	}
	patches := map[string][]byte{}
	for i, node := range nodes {
		if patch := api.Withdrawal(&nodes[i], stale); patch != nil && !served[node.Name] {
			patches[node.Name] = patch
		}
	}
	return patches
}
