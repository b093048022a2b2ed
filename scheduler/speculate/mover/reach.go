package mover

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// lookupsPerStep bounds the calls to the API server when many pods are new, as they all are to a new leader.
const lookupsPerStep = 50

// Objects reads what a pod refers to.
type Objects interface {
	// Controller reads a Job, ReplicaSet or StatefulSet.
	Controller(ctx context.Context, namespace string, owner *metav1.OwnerReference) (Controller, error)
	// NamespaceLabels says how the namespace converts a template's requests.
	NamespaceLabels(ctx context.Context, namespace string) (map[string]string, error)
	// VolumeNodes returns the nodes that can mount a claim, or nil if all can.
	VolumeNodes(ctx context.Context, namespace, claim string) (*corev1.NodeSelector, error)
}

// Controller is what matters of the object that will replace a pod.
type Controller struct {
	Template *corev1.PodTemplateSpec
	// Job is nil for other kinds.
	Job *batchv1.JobSpec
}

// reach says where a pod's replacement could run and find its checkpoint.
type reach struct {
	// refusal says why the pod is never moved.
	refusal  error
	sameNode bool
	volumes  []*nodeaffinity.LazyErrorNodeSelector
}

// allows stands in for kube-scheduler's filters, which see the replacement only when it is too late.
func (r reach) allows(pod *book.Pod, node *book.Node) bool {
	if (r.sameNode && node.Name() != pod.Node) || node.Closed(pod) != nil || !node.Admits(pod) || node.Discourages(pod) {
		return false
	}
	return !slices.ContainsFunc(r.volumes, func(selector *nodeaffinity.LazyErrorNodeSelector) bool {
		matches, err := selector.Match(node.Object())
		return err != nil || !matches
	})
}

// learnReaches looks at each pod once it is ready, by when its volumes are bound. It tells those that will never be moved.
func (m *Mover) learnReaches(ctx context.Context, pods []*book.Pod) {
	reaches, lookups := make(map[types.UID]reach, len(pods)), 0
	for _, pod := range pods {
		if r, known := m.reaches[pod.UID]; known {
			reaches[pod.UID] = r
			continue
		}
		if !pod.Ready || lookups == lookupsPerStep {
			continue
		}
		lookups++
		r, err := m.lookUp(ctx, pod)
		if err != nil {
			slog.Warn("Could not tell whether a pod can be moved", "pod", pod.String(), "error", err)
			continue
		}
		if reaches[pod.UID] = r; r.refusal != nil {
			m.Events.Event(pod.Reference(), corev1.EventTypeWarning, "NotMovable", "This pod will not be moved: "+r.refusal.Error())
		}
	}
	m.reaches = reaches
}

func (m *Mover) lookUp(ctx context.Context, pod *book.Pod) (reach, error) {
	if err := api.CheckMovable(pod.Object); err != nil {
		return reach{refusal: err}, nil //nolint:nilerr // It is the answer.
	}
	controller, err := m.Objects.Controller(ctx, pod.Namespace, metav1.GetControllerOfNoCopy(pod.Object))
	if err != nil {
		return reach{}, err
	}
	var labels map[string]string
	if api.AsksForeign(&controller.Template.Spec) {
		if labels, err = m.Objects.NamespaceLabels(ctx, pod.Namespace); err != nil {
			return reach{}, err
		}
	}
	r := reach{refusal: controller.refusal(pod, labels), sameNode: tiedToNode(pod)}
	for _, volume := range pod.Object.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		selector, err := m.Objects.VolumeNodes(ctx, pod.Namespace, volume.PersistentVolumeClaim.ClaimName)
		switch {
		case errors.Is(err, ErrLocalVolume):
			r.sameNode = true
		case err != nil:
			return reach{}, err
		case selector != nil:
			r.volumes = append(r.volumes, nodeaffinity.NewLazyErrorNodeSelector(selector))
		}
	}
	return r, nil
}

// ErrLocalVolume is how [Objects] says that a claim is a host path, which has other contents on every node.
var ErrLocalVolume = errors.New("the volume is a path on the node")

func (c Controller) refusal(pod *book.Pod, namespaceLabels map[string]string) error {
	_, convertErr := api.ConvertIn(namespaceLabels, &c.Template.ObjectMeta, &c.Template.Spec)
	request, err := api.ParsePod(c.Template.Annotations, &c.Template.Spec)
	switch {
	case convertErr != nil || err != nil || !reflect.DeepEqual(request, pod.Needs.Request):
		return errors.New("its controller's template has other GPU limits or gpushare annotations, so its replacement would differ")
	case c.Template.Spec.NodeName != "":
		return fmt.Errorf("its controller's template names node %.64q, so its replacement would skip the scheduler", c.Template.Spec.NodeName)
	case c.Job != nil:
		return api.ValidateJob(c.Template.Annotations, c.Job.PodFailurePolicy)
	}
	return nil
}

// tiedToNode is true if the checkpoint may be on the node, or only kube-scheduler could judge another node.
func tiedToNode(pod *book.Pod) bool {
	spec := &pod.Object.Spec
	return len(pod.Extended) > 0 || len(pod.Exclusive) > 0 || len(spec.ResourceClaims) > 0 || len(spec.TopologySpreadConstraints) > 0 ||
		(spec.Affinity != nil && (spec.Affinity.PodAffinity != nil || spec.Affinity.PodAntiAffinity != nil)) ||
		slices.ContainsFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.HostPath != nil })
}
