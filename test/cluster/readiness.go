package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
)

// checkRollout fails until the release's pods are all of the newest kind, ready, and alone.
func (c *Cluster) checkRollout(ctx context.Context) error {
	agents, err := c.Client.AppsV1().DaemonSets(Namespace).Get(ctx, Release+"-agent", metav1.GetOptions{})
	if err != nil {
		return err
	}
	if agents.Status.ObservedGeneration < agents.Generation || int(agents.Status.UpdatedNumberScheduled) != len(c.Nodes) {
		return errors.New("the agents are being replaced")
	}
	schedulers, err := c.Client.AppsV1().Deployments(Namespace).Get(ctx, Release+"-scheduler", metav1.GetOptions{})
	if err != nil {
		return err
	}
	if schedulers.Status.ObservedGeneration < schedulers.Generation || schedulers.Status.UpdatedReplicas != *schedulers.Spec.Replicas {
		return errors.New("the schedulers are being replaced")
	}
	pods, err := c.Client.CoreV1().Pods(Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/instance=" + Release})
	if err != nil {
		return err
	}
	if want := len(c.Nodes) + int(*schedulers.Spec.Replicas); len(pods.Items) != want {
		return fmt.Errorf("the release has %d pods, not %d", len(pods.Items), want)
	}
	for _, pod := range pods.Items {
		if err := CheckReady(&pod); err != nil {
			return err
		}
	}
	return nil
}

// CheckReady fails, saying why, unless all of a pod's containers are ready and it is not being deleted.
func CheckReady(pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil {
		return fmt.Errorf("pod %s is being deleted", pod.Name)
	}
	reasons := []string{string(pod.Status.Phase), pod.Status.Message}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
		if condition.Type == corev1.PodScheduled {
			reasons = append(reasons, condition.Message)
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			reasons = append(reasons, container.Name, waiting.Reason, waiting.Message)
		}
	}
	return fmt.Errorf("pod %s is not ready: %s", pod.Name, strings.Join(reasons, " "))
}

func (n *Node) checkOffersGPUs(ctx context.Context) error {
	node, err := n.cluster.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	inventory, err := api.ParseInventory(node.Annotations)
	if err != nil {
		return err
	}
	share, memory := node.Status.Allocatable[api.ResourceShare], node.Status.Allocatable[api.ResourceMemory]
	if !inventory.Ready || share.IsZero() || memory.IsZero() {
		return fmt.Errorf("%s offers no GPUs yet (ready %t, share %s, memory %s)", n.Name, inventory.Ready, &share, &memory)
	}
	return nil
}

// checkWebhook fails until the API server can reach the webhook, and trusts it.
func (c *Cluster) checkWebhook(ctx context.Context) error {
	probe := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:      "main",
			Image:     BusyboxImage,
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{api.ResourceShare: resource.MustParse("1")}},
		}}},
	}
	admitted, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err == nil && admitted.Spec.SchedulerName == corev1.DefaultSchedulerName {
		return errors.New("the webhook is not called yet")
	}
	return err
}

// CheckGone fails while any workload, account or cluster-wide right has the labels.
func (c *Cluster) CheckGone(ctx context.Context, selector string) error {
	left, err := c.Kubectl(ctx, "get", "pods,jobs,deployments,daemonsets,serviceaccounts,clusterroles,clusterrolebindings",
		"--all-namespaces", "--selector="+selector, "--output=name")
	if left != "" {
		return fmt.Errorf("these are left:\n%s", left)
	}
	return err
}
