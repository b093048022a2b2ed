// Package webhook admits pods that use gpushare: it sends them to gpushare's scheduler,
// and refuses requests that cannot mean what their author intended.
package webhook

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"gpushare.io/gpushare/api"
)

// Router readies a new pod that asks for a share, or is in a gang, for gpushare's scheduler.
// It answers with patches, so it never drops a field that is newer than this program.
type Router struct {
	// SchedulerName is the name of gpushare's scheduler.
	SchedulerName string
	// Replaces has the scheduler names that give way to it, as shell patterns.
	Replaces []string
}

// Handle implements [admission.Handler].
func (r Router) Handle(_ context.Context, review admission.Request) admission.Response {
	pod, _, err := decode[corev1.Pod](review)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// Refusing is left to the Validator, which sees the pod after every other webhook has changed it.
	request, err := api.ParsePod(pod.Annotations, &pod.Spec)
	gang, gangErr := api.ParseGang(pod)
	if err != nil || gangErr != nil || (len(request.Containers) == 0 && gang.Name == "") {
		return admission.Allowed("")
	}

	patches := tolerate(pod)
	if len(request.Containers) > 0 {
		patches = append(patches, label(pod)...)
	}
	switch name := pod.Spec.SchedulerName; {
	case name == r.SchedulerName || pod.Spec.NodeName != "":
	case r.replaces(name):
		patches = append(patches, jsonpatch.NewOperation("add", "/spec/schedulerName", r.SchedulerName))
	case pod.Annotations[api.AnnotationGang] != "":
		return admission.Denied(fmt.Sprintf(
			"scheduler %q would start the members of %s one by one: remove schedulerName, or list it in the chart's scheduler.replaces", name, api.AnnotationGang))
	default:
		return admission.Patched("", patches...).WithWarnings(fmt.Sprintf(
			"scheduler %q may pick a node where no single GPU has room: remove schedulerName, or list it in the chart's scheduler.replaces", name))
	}
	if gang.Name != "" && pod.Spec.NodeName == "" {
		patches = append(patches, gate(pod)...)
	}
	return admission.Patched("", patches...)
}

func (r Router) replaces(name string) bool {
	return slices.ContainsFunc(r.Replaces, func(pattern string) bool {
		matches, err := path.Match(pattern, name)
		return err == nil && matches
	})
}

// tolerate lets the pod past the taint that keeps other pods off GPU nodes.
func tolerate(pod *corev1.Pod) []jsonpatch.Operation {
	toleration := corev1.Toleration{Key: string(api.ResourceGPU), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
	switch {
	case slices.Contains(pod.Spec.Tolerations, toleration):
		return nil
	case len(pod.Spec.Tolerations) == 0:
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/spec/tolerations", []corev1.Toleration{toleration})}
	}
	return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/spec/tolerations/-", toleration)}
}

// gate keeps a member from kube-scheduler, which would try it again and again while its gang waits.
func gate(pod *corev1.Pod) []jsonpatch.Operation {
	if gated, _ := api.Gates(&pod.Spec); gated {
		return nil
	}
	return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/spec/schedulingGates", append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: api.GateGang}))}
}

func label(pod *corev1.Pod) []jsonpatch.Operation {
	if pod.Labels[api.LabelTenant] == "true" {
		return nil
	}
	labels := map[string]string{}
	maps.Copy(labels, pod.Labels)
	labels[api.LabelTenant] = "true"
	return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/metadata/labels", labels)}
}
