package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"gpushare.io/gpushare/api"
)

const (
	defaultSystemNamespace = "gpushare-system"
	ownObjects             = "app.kubernetes.io/name=gpushare"
	labelComponent         = "app.kubernetes.io/component"

	roleAgent     = "agent"
	roleScheduler = "scheduler"
)

// component is one of gpushare's own pods.
type component struct {
	name, role, node string
	created          metav1.Time
	// trouble is empty if the pod is ready.
	trouble                   string
	image, kubeSchedulerImage string
	metricsPort               int32
	// reader is the service account that may read its metrics. It is empty if anyone may.
	reader    string
	simulated bool
}

// components lists gpushare's pods, oldest first, on those nodes or on all.
// Only one namespace is trusted: any tenant could give a pod our labels.
func (c *Client) components(ctx context.Context, nodes ...string) ([]component, error) {
	if err := c.findSystemNamespace(ctx); err != nil {
		return nil, err
	}
	all, err := byNode(nodes, func(node string) ([]component, error) {
		options := metav1.ListOptions{LabelSelector: ownObjects + "," + labelComponent + " in (agent,scheduler)", FieldSelector: livePods(node)}
		return listAll(ctx, c.kube.CoreV1().Pods(c.SystemNamespace).List, options, componentOf)
	})
	slices.SortStableFunc(all, func(a, b component) int { return a.created.Compare(b.created.Time) })
	return all, err
}

// findSystemNamespace asks the webhook's configuration, which only an administrator can write.
func (c *Client) findSystemNamespace(ctx context.Context) error {
	if c.SystemNamespace != "" {
		return nil
	}
	found, err := c.kube.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{LabelSelector: ownObjects})
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	c.SystemNamespace = defaultSystemNamespace
	for _, configuration := range found.Items {
		for _, webhook := range configuration.Webhooks {
			if service := webhook.ClientConfig.Service; service != nil {
				c.SystemNamespace = service.Namespace
			}
		}
	}
	return nil
}

func livePods(node string) string {
	terms := []fields.Selector{
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)),
	}
	if node != "" {
		terms = append(terms, fields.OneTermEqualSelector("spec.nodeName", node))
	}
	return fields.AndSelectors(terms...).String()
}

func componentOf(pod *corev1.Pod) component {
	p := component{name: pod.Name, role: pod.Labels[labelComponent], node: pod.Spec.NodeName, created: pod.CreationTimestamp, trouble: troubleOf(pod)}
	// A service mesh may have put containers of its own before or after ours.
	for _, container := range pod.Spec.Containers {
		switch container.Name {
		case "kube-scheduler":
			p.kubeSchedulerImage = container.Image
		case roleAgent, "gpushare-scheduler":
			p.readOwn(container, pod.Spec.ServiceAccountName)
		}
	}
	return p
}

func (p *component) readOwn(container corev1.Container, account string) {
	p.image = container.Image
	for _, port := range container.Ports {
		if port.Name == "metrics" {
			p.metricsPort = port.ContainerPort
		}
	}
	if slices.Contains(container.Args, "--protect-metrics") {
		p.reader = strings.TrimSuffix(account, p.role) + "metrics"
	}
	p.simulated = slices.ContainsFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, "--simulated-driver=") })
}

func troubleOf(pod *corev1.Pod) string {
	if api.Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue {
		return ""
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "" {
			return waiting.Reason
		}
	}
	return cmp.Or(api.Condition(pod, corev1.PodScheduled).Reason, "NotReady")
}

// agentsByNode takes each node's oldest ready agent, since during an upgrade the new one waits for it.
// If none is ready, it takes the newest. A replacement is the newest agent after a ready one.
func agentsByNode(components []component) (agents, replacements map[string]component) {
	agents, replacements = map[string]component{}, map[string]component{}
	for _, p := range components {
		switch older, ok := agents[p.node]; {
		case p.role != roleAgent:
		case ok && older.trouble == "":
			replacements[p.node] = p
		default:
			agents[p.node] = p
		}
	}
	return agents, replacements
}
