package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// Explanation is the result of `gpushare explain`.
type Explanation struct {
	Version   int       `json:"version"`
	Time      time.Time `json:"time"`
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	Node      string    `json:"node,omitempty"`
	// State completes a sentence that starts with the pod's name.
	State   string   `json:"state"`
	Reasons []string `json:"reasons,omitempty"`

	ComputeLimit    int     `json:"computeLimit,omitempty"`
	LatencyCritical bool    `json:"latencyCritical,omitempty"`
	Containers      []Grant `json:"containers,omitempty"`
	Events          []Event `json:"events,omitempty"`
	notes
}

// Grant is what a container asks for, or has, on each of its cards.
type Grant struct {
	Name string `json:"name"`
	GPUs int    `json:"gpus"`
	// Limit has no memory if that is a part of a card whose size is unknown.
	Limit  Amount  `json:"limitPerGPU"`
	Cards  []Card  `json:"cards,omitempty"`
	Usage  *Usage  `json:"usage,omitempty"`
	Advice *Advice `json:"advice,omitempty"`
}

// Explain says why a pod waits, or what it has and what it does with it. Only the pod itself must be readable.
func (c *Client) Explain(ctx context.Context, reference string) (*Explanation, error) {
	namespace, name, err := splitReference(reference, c.Namespace)
	if err != nil {
		return nil, err
	}
	e := &Explanation{Version: reportVersion, Time: c.now(), Namespace: namespace, Pod: name}
	object, err := c.kube.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// Its events outlast an evicted pod.
		if e.State = "no longer exists"; c.addEvents(ctx, e, "") > 0 {
			return e, nil
		}
		return nil, c.noSuchPod(ctx, namespace, name)
	} else if err != nil {
		return nil, err
	}

	pod := book.PodOf(object)
	request := pod.Needs.Request
	e.Node, e.State, e.ComputeLimit, e.LatencyCritical = pod.Node, stateOf(object, e.Time), request.ComputeLimit, request.LatencyCritical
	for _, container := range request.Containers {
		e.Containers = append(e.Containers, Grant{Name: container.Name, GPUs: container.GPUs, Limit: Amount{container.Share, container.Memory}})
	}
	switch {
	case pod.Invalid != nil:
		e.reason("Its request cannot be read: %v", pod.Invalid)
	case pod.UsesGPU():
	case api.AsksForeign(&object.Spec):
		e.reason("It asks for GPUs in NVIDIA's or HAMi's terms, so gpushare gives it none. To have that converted, label its namespace %s=true and create it again.", api.LabelConvert)
	default:
		e.reason("No container of it has %s in its limits, so gpushare gives it no GPU.", api.ResourceShare)
	}
	if pod.Node == "" && !pod.Ended && pod.Deadline.IsZero() {
		c.explainWait(ctx, e, pod)
	} else {
		e.explainStatus(object)
	}
	if pod.Node != "" {
		c.explainCards(ctx, e, pod)
	}
	c.addEvents(ctx, e, object.UID)
	return e, ctx.Err()
}

// noSuchPod offers the pods that a Job or a Deployment of that name would have made.
func (c *Client) noSuchPod(ctx context.Context, namespace, name string) error {
	missing := fmt.Errorf("namespace %s has no pod %s", namespace, name)
	pods, err := c.tenants(ctx, namespace)
	var similar []string
	for _, pod := range pods {
		if strings.HasPrefix(pod.Name, name) {
			similar = append(similar, pod.Name)
		}
	}
	if err != nil || len(similar) == 0 {
		return missing
	}
	return fmt.Errorf("%w, but it has %s", missing, someOf(similar))
}

func (e *Explanation) reason(format string, args ...any) {
	e.Reasons = append(e.Reasons, fmt.Sprintf(format, args...))
}

func stateOf(pod *corev1.Pod, now time.Time) string {
	switch on := " on " + pod.Spec.NodeName; {
	case pod.Spec.NodeName == "" && (api.Ended(pod) || pod.DeletionTimestamp != nil):
		return "ended before it had a node"
	case pod.Spec.NodeName == "":
		return "has waited " + duration.HumanDuration(now.Sub(pod.CreationTimestamp.Time)) + " for a node"
	case pod.Status.Phase == corev1.PodSucceeded:
		return "succeeded" + on + ", and holds no share"
	case pod.Status.Phase == corev1.PodFailed:
		return "failed" + on + ", and holds no share"
	case pod.DeletionTimestamp != nil:
		return "is being deleted" + on
	case pod.Status.Phase == corev1.PodRunning:
		return "runs" + on
	default:
		return "is starting" + on
	}
}

// explainStatus passes on what the kubelet says is wrong.
func (e *Explanation) explainStatus(pod *corev1.Pod) {
	if status := pod.Status; status.Reason != "" {
		e.reason("%s: %s", status.Reason, status.Message)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
			e.reason("Container %s waits (%s): %s", status.Name, waiting.Reason, waiting.Message)
		}
		if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 {
			e.reason("Container %s ended with status %d (%s).", status.Name, ended.ExitCode, ended.Reason)
		} else if last := status.LastTerminationState.Terminated; last != nil {
			e.reason("Container %s has restarted %s, last after status %d (%s).", status.Name, count(int(status.RestartCount), "time"), last.ExitCode, last.Reason)
		}
	}
}
