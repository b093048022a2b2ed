package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"gpushare.io/gpushare/api"
)

// Validator judges pods, and the templates that controllers make pods from.
type Validator struct {
	// Quotas lists the quotas of a namespace.
	Quotas func(ctx context.Context, namespace string) ([]corev1.ResourceQuota, error)
	// NamespaceLabels is called only for what asks for GPUs in NVIDIA's or HAMi's terms.
	NamespaceLabels func(ctx context.Context, namespace string) (map[string]string, error)
}

// Pod judges a new pod, or a change to a pod's annotations.
func (v Validator) Pod(ctx context.Context, review admission.Request) admission.Response {
	pod, old, err := decode[corev1.Pod](review)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if old != nil {
		return verdict(api.ValidateUpdate(old, pod))
	}
	quotas, err := v.Quotas(ctx, review.Namespace)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, fmt.Errorf("list quotas: %w", err))
	}
	return verdict(validate(&pod.ObjectMeta, &pod.Spec, quotas))
}

func validate(meta *metav1.ObjectMeta, spec *corev1.PodSpec, quotas []corev1.ResourceQuota) error {
	request, err := api.ValidatePod(meta.Annotations, spec)
	if err := errors.Join(err, api.ValidateGang(meta)); err != nil {
		return err
	}
	return requireMemory(request, spec, quotas)
}
