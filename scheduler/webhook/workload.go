package webhook

import (
	"context"
	"errors"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"gpushare.io/gpushare/api"
)

// Workload judges a Job, Deployment or the like, so that the error reaches the user and not only a controller.
// Its pods are judged again, so when in doubt it allows.
func (v Validator) Workload(ctx context.Context, review admission.Request) admission.Response {
	updated, old, err := decode[workload](review)
	if err != nil {
		return admission.Allowed("").WithWarnings("gpushare could not read the pod template: " + err.Error())
	}
	quotas, err := v.Quotas(ctx, review.Namespace)
	if err != nil {
		return admission.Allowed("").WithWarnings("gpushare could not list quotas: " + err.Error())
	}
	var labels map[string]string
	if api.AsksForeign(&updated.template().Spec) || (old != nil && api.AsksForeign(&old.template().Spec)) {
		if labels, err = v.NamespaceLabels(ctx, review.Namespace); err != nil {
			return admission.Allowed("").WithWarnings("gpushare could not read the namespace: " + err.Error())
		}
	}
	judge := func(w *workload) error {
		// Only this copy is converted: a changed template would look like drift to whatever applied it.
		if err := convert(&w.template().ObjectMeta, &w.template().Spec, labels, quotas); err != nil {
			return err
		}
		return w.validate(quotas)
	}
	// A workload with an old fault must still be able to scale, and to lose its finalizers.
	if err = judge(updated); err != nil && old != nil && judge(old) != nil {
		return admission.Allowed("").WithWarnings(strings.Split(err.Error(), "\n")...)
	}
	return verdict(err)
}

// workload has the fields that all of Kubernetes' own workload kinds share. A CronJob nests a Job.
type workload struct {
	Kind     string            `json:"kind"`
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Template         corev1.PodTemplateSpec    `json:"template"`
		JobTemplate      *workload                 `json:"jobTemplate"`
		PodFailurePolicy *batchv1.PodFailurePolicy `json:"podFailurePolicy"`
	} `json:"spec"`
}

func (w *workload) template() *corev1.PodTemplateSpec {
	if job := w.Spec.JobTemplate; job != nil {
		return job.template()
	}
	return &w.Spec.Template
}

func (w *workload) validate(quotas []corev1.ResourceQuota) error {
	template := w.template()
	fault := api.ValidateOwner(w.Metadata.Annotations, template.Annotations)
	if job := w.Spec.JobTemplate; job != nil {
		job.Kind = "Job"
		return errors.Join(fault, job.validate(quotas))
	}
	if w.Kind == "Job" {
		fault = errors.Join(fault, api.ValidateJob(template.Annotations, w.Spec.PodFailurePolicy))
	}
	return errors.Join(fault, validate(&template.ObjectMeta, &template.Spec, quotas))
}
