package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"gpushare.io/gpushare/api"
)

// Convert rewrites a new pod that asks for GPUs in NVIDIA's or HAMi's terms, if its namespace says so.
func (v Validator) Convert(ctx context.Context, review admission.Request) admission.Response {
	pod, _, err := decode[corev1.Pod](review)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	labels, labelsErr := v.NamespaceLabels(ctx, review.Namespace)
	quotas, err := v.Quotas(ctx, review.Namespace)
	if err := errors.Join(labelsErr, err); err != nil {
		return admission.Errored(http.StatusInternalServerError, fmt.Errorf("read the namespace: %w", err))
	}
	// Both sides of the patch come from our own types, so it never drops a field that is newer than this program.
	before, beforeErr := json.Marshal(pod)
	if err := convert(&pod.ObjectMeta, &pod.Spec, labels, quotas); err != nil {
		return verdict(err)
	}
	after, err := json.Marshal(pod)
	if err := errors.Join(beforeErr, err); err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(before, after)
}

func convert(meta *metav1.ObjectMeta, spec *corev1.PodSpec, namespaceLabels map[string]string, quotas []corev1.ResourceQuota) error {
	if converted, err := api.ConvertIn(namespaceLabels, meta, spec); err != nil || !converted || !api.AsksForShare(spec) {
		return err
	}
	return requireShareQuota(spec, quotas)
}
