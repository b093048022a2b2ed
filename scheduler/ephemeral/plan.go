package ephemeral

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// conditionOffered is true while the resource is on at least one node.
const conditionOffered = "Offered"

// Plan is the writes that bring the cluster in step.
type Plan struct {
	// Nodes has the amounts to change on each node. Zero removes the resource.
	Nodes map[string]book.Extended
	// Updated are copies of the resources whose status changes, and Expired those to delete.
	Updated, Expired []*api.EphemeralResource
	// NextExpiry is zero if no other resource has a ttl.
	NextExpiry time.Time
}

// Decide plans the writes. It looks at nothing but its arguments, so a new leader also removes what an earlier one left behind.
func Decide(resources []*api.EphemeralResource, state State, now time.Time) Plan {
	plan := Plan{Nodes: map[string]book.Extended{}}
	wanted := make([]book.Extended, len(state.Nodes))
	served, servedIn := 0, map[string]int{}
	for _, resource := range slices.SortedFunc(slices.Values(resources), oldestFirst) {
		if plan.expire(resource, now) || resource.DeletionTimestamp != nil {
			continue
		}
		// Admission counts too, but two requests at once can both pass it.
		t := tally{name: api.EphemeralName(resource.Namespace, resource.Name), refusal: api.CheckEphemeralLimits(served, servedIn[resource.Namespace])}
		if t.refusal == nil {
			served++
			servedIn[resource.Namespace]++
			t.offer(resource, state, wanted)
		}
		if updated := t.report(resource, now); !equality.Semantic.DeepEqual(updated.Status, resource.Status) {
			plan.Updated = append(plan.Updated, updated)
		}
	}
	for i, node := range state.Nodes {
		if changes := difference(node.Extended, wanted[i]); len(changes) > 0 {
			plan.Nodes[node.Name] = changes
		}
	}
	return plan
}

func oldestFirst(a, b *api.EphemeralResource) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (p *Plan) expire(resource *api.EphemeralResource, now time.Time) bool {
	if resource.Spec.TTL == nil {
		return false
	}
	expiry := resource.CreationTimestamp.Add(resource.Spec.TTL.Duration)
	if !now.Before(expiry) {
		p.Expired = append(p.Expired, resource)
		return true
	}
	if p.NextExpiry.IsZero() || expiry.Before(p.NextExpiry) {
		p.NextExpiry = expiry
	}
	return false
}

// tally is what became of one resource.
type tally struct {
	name              corev1.ResourceName
	refusal           error
	selected, offered int
	used              int64
}

// offer adds the resource to what is wanted on each node.
//
// A kubelet that restarts admits its running pods again. It ends those that exceed an amount in its node's status,
// zero included, but ignores a resource that is not there at all. So where pods hold more than the capacity,
// the resource is taken off the node until enough of them have ended. Offering what they hold would be safe too,
// but then a waiting pod would take over from each that ended, and the lower capacity would never be reached.
func (t *tally) offer(resource *api.EphemeralResource, state State, wanted []book.Extended) {
	capacity := resource.Spec.Capacity
	for i := range state.Nodes {
		node := &state.Nodes[i]
		t.used += node.Held[t.name]
		if !selects(resource, node, state) {
			continue
		}
		if t.selected++; capacity > 0 && node.Held[t.name] <= capacity {
			if t.offered++; wanted[i] == nil {
				wanted[i] = book.Extended{}
			}
			wanted[i][t.name] = capacity
		}
	}
}

func selects(resource *api.EphemeralResource, node *Node, state State) bool {
	switch spec := &resource.Spec; {
	case spec.NodeName != "":
		return node.Name == spec.NodeName
	case spec.Pod != "":
		return node.Name == state.Anchors[anchorOf(resource)]
	default:
		return labels.ValidatedSetSelector(spec.NodeSelector).Matches(labels.Set(node.Labels))
	}
}

func (t *tally) report(resource *api.EphemeralResource, now time.Time) *api.EphemeralResource {
	condition := metav1.Condition{Type: conditionOffered, Status: metav1.ConditionFalse, ObservedGeneration: resource.Generation, LastTransitionTime: metav1.NewTime(now)}
	switch spec := &resource.Spec; {
	case t.refusal != nil:
		condition.Reason, condition.Message = "OverLimit", t.refusal.Error()
	case t.selected == 0 && spec.Pod != "":
		condition.Reason, condition.Message = "NoPod", fmt.Sprintf("pod %q has no node yet, has ended or does not exist", spec.Pod)
	case t.selected == 0:
		condition.Reason, condition.Message = "NoNode", "no node has that name or those labels"
	case spec.Capacity == 0:
		condition.Reason, condition.Message = "NoCapacity", "the capacity is 0"
	case t.offered == 0:
		condition.Reason, condition.Message = "Draining", "pods hold more than the capacity"
	default:
		condition.Status, condition.Reason = metav1.ConditionTrue, "OnNodes"
		condition.Message = fmt.Sprintf("%d on each of %d node(s)", spec.Capacity, t.offered)
	}
	updated := *resource
	updated.Status = api.EphemeralStatus{ResourceName: t.name, Nodes: t.selected, Used: t.used, Conditions: slices.Clone(resource.Status.Conditions)}
	meta.SetStatusCondition(&updated.Status.Conditions, condition)
	return &updated
}

func difference(has, wanted book.Extended) book.Extended {
	changes := book.Extended{}
	for name := range has {
		if api.IsEphemeral(name) && wanted[name] == 0 {
			changes[name] = 0
		}
	}
	for name, amount := range wanted {
		if has[name] != amount {
			changes[name] = amount
		}
	}
	return changes
}
