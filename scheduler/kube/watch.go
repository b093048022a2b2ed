package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/gang"
)

// Watch keeps the book up to date until ctx ends. It returns once the book has everything
// that was written before the call, or when ctx ends.
func Watch(ctx context.Context, client kubernetes.Interface, b *book.Book, schedulerName string) error {
	core := client.CoreV1().RESTClient()
	nodes := feed[*corev1.Node, book.NodeSpec]{
		book: b, trim: book.NodeOf, set: b.SetNode, remove: b.RemoveNode, replace: b.ReplaceNodes,
	}
	// Pods come second, so that they find their nodes' cards.
	if err := nodes.start(ctx, cache.NewListWatchFromClient(core, "nodes", "", fields.Everything())); err != nil {
		return err
	}

	pods := feed[*corev1.Pod, *book.Pod]{
		book: b, set: b.SetPod, remove: b.RemovePod, replace: b.ReplacePods,
		trim: func(pod *corev1.Pod) *book.Pod {
			if pod.Spec.NodeName == "" && pod.Spec.SchedulerName != schedulerName {
				return &book.Pod{UID: pod.UID, Ended: true} // It takes nothing until its own scheduler binds it.
			}
			pod.ManagedFields = nil
			return book.PodOf(pod)
		},
	}
	live := fields.AndSelectors(
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)))
	if err := pods.start(ctx, cache.NewListWatchFromClient(core, "pods", "", live)); err != nil {
		return err
	}

	budgets := feed[*policyv1.PodDisruptionBudget, *book.Budget]{
		book: b, trim: book.BudgetOf, set: b.SetBudget, remove: b.RemoveBudget, replace: b.ReplaceBudgets,
	}
	return budgets.start(ctx, cache.NewListWatchFromClient(client.PolicyV1().RESTClient(), "poddisruptionbudgets", "", fields.Everything()))
}

// WatchFinished tells the queue of the members that have succeeded, until ctx ends. It returns once it has told of those so far.
func WatchFinished(ctx context.Context, client kubernetes.Interface, b *book.Book, queue *gang.Queue) error {
	members := feed[*corev1.Pod, gang.Finished]{
		book: b, trim: gang.FinishedOf, set: queue.SetFinished, remove: queue.RemoveFinished, replace: queue.ReplaceFinished,
	}
	succeeded := fields.OneTermEqualSelector("status.phase", string(corev1.PodSucceeded))
	return members.start(ctx, cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "pods", "", succeeded))
}
