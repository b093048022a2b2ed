package deviceplugin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"gpushare.io/gpushare/api"
)

func (p *Plugin) publish(ctx context.Context) error {
	inventory := api.Inventory{
		Ready: p.hooked.Load() && p.registered.Load() && !p.leaving.Load(),
		Cards: p.offeredCards(p.Cluster.pods()),
	}
	problems := slices.Clone(p.Skipped)
	if !p.hooked.Load() {
		problems = append(problems, "the container runtime does not answer at "+p.NRISocket+": enable NRI in it, or set agent.nriSocket")
	}
	if !p.registered.Load() {
		problems = append(problems, "the kubelet has not registered the plugin: set agent.devicePluginDir to the directory of its "+kubeletSocket)
	}
	for _, card := range inventory.Cards {
		if card.Fault != "" {
			problems = append(problems, card.UUID+" "+card.Fault)
		}
		if card.WholeOnly != "" {
			problems = append(problems, card.UUID+" is offered whole only: it "+card.WholeOnly)
		}
	}
	err := p.Cluster.Publish(ctx, inventory, problems)
	p.silenced.Store(isRefusal(err))
	return err
}

// Publish brings the Node's annotation, GPU memory and condition up to date, in one write or none.
func (c *Cluster) Publish(ctx context.Context, inventory api.Inventory, problems []string) error {
	if !c.synced() {
		return errAgain
	}
	node := c.node()
	annotation, memory, condition := inventory.Encode(), memoryToPublish(inventory.Cards, c.pods()), degraded(node, problems)
	if node.Annotations[api.AnnotationInventory] == annotation && slices.Contains(node.Status.Conditions, condition) &&
		hasMemory(node.Status.Capacity, memory) && hasMemory(node.Status.Allocatable, memory) {
		return nil
	}
	resources := map[corev1.ResourceName]*resource.Quantity{api.ResourceMemory: memory}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"annotations": map[string]string{api.AnnotationInventory: annotation}},
		"status":   map[string]any{"capacity": resources, "allocatable": resources, "conditions": []any{condition}},
	})
	if err != nil {
		return err
	}
	return c.patchNode(ctx, patch)
}

func (c *Cluster) patchNode(ctx context.Context, patch []byte) error {
	if _, err := c.client.Nodes().Patch(ctx, c.nodeName, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		return fmt.Errorf("patching node %s: %w", c.nodeName, err)
	}
	return nil
}

// memoryToPublish is never less than pods hold, and nil rather than zero: with either, the next restart of
// the kubelet would end running pods.
func memoryToPublish(cards []api.Card, pods []*corev1.Pod) *resource.Quantity {
	var usable, held int64
	for _, card := range cards {
		usable += card.Memory
	}
	for _, pod := range pods {
		if pod.Status.StartTime != nil && !api.Ended(pod) && api.AsksForShare(&pod.Spec) {
			amount := resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})[api.ResourceMemory]
			held += amount.Value()
		}
	}
	if usable == 0 && held == 0 {
		return nil
	}
	return resource.NewQuantity(max(usable, held), resource.BinarySI)
}

func hasMemory(resources corev1.ResourceList, want *resource.Quantity) bool {
	amount, listed := resources[api.ResourceMemory]
	if want == nil {
		return !listed
	}
	return amount.Equal(*want)
}

// degraded returns the node's condition as it should be, with the old times where they still hold.
func degraded(node *corev1.Node, problems []string) corev1.NodeCondition {
	now := metav1.Now()
	condition := corev1.NodeCondition{
		Type: api.NodeDegraded, Status: corev1.ConditionFalse, Reason: "AllGPUsOffered", Message: "every GPU can be shared",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}
	if len(problems) > 0 {
		condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, "GPUsHeldBack", strings.Join(problems, "; ")
	}
	for _, old := range node.Status.Conditions {
		if old.Type == condition.Type && old.Status == condition.Status {
			if old.Message == condition.Message {
				return old
			}
			condition.LastTransitionTime = old.LastTransitionTime
		}
	}
	return condition
}
