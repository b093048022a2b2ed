package webhook_test

import (
	"context"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
)

func TestPodsAndTemplatesAreJudgedAsConverted(t *testing.T) {
	const limits = "/spec/containers/0/resources/limits/nvidia.com~1"
	converted := []string{"add " + limits + "gpushare", "remove " + limits + "gpu"}
	on := map[string]string{api.LabelConvert: "true"}
	cases := map[string]struct {
		labels           map[string]string
		quota            []corev1.ResourceName
		patches          []string
		podErr, templErr string
	}{
		"a labelled namespace converts":       {labels: on, patches: converted},
		"another does not":                    {templErr: "no effect without a share"},
		"a bad label is named":                {labels: map[string]string{api.LabelConvert: "maybe"}, podErr: "maybe", templErr: "maybe"},
		"a quota on GPUs is not lifted":       {labels: on, quota: []corev1.ResourceName{"requests.nvidia.com/gpu"}, podErr: "100 for each GPU", templErr: "100 for each GPU"},
		"nor is one of HAMi's":                {labels: on, quota: []corev1.ResourceName{"limits.nvidia.com/gpumem"}, podErr: "gpumem", templErr: "gpumem"},
		"one that counts shares too is sound": {labels: on, quota: []corev1.ResourceName{"requests.nvidia.com/gpu", "requests.nvidia.com/gpushare"}, patches: converted},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			quota := corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{}}}
			for _, name := range c.quota {
				quota.Spec.Hard[name] = resource.MustParse("1")
			}
			v := validator(quota)
			v.NamespaceLabels = func(context.Context, string) (map[string]string, error) { return c.labels, nil }
			pod := objecttest.Pod("p", 0).Object()
			pod.Annotations = map[string]string{api.AnnotationModels: "H100"}
			pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Limits: corev1.ResourceList{api.ResourceGPU: resource.MustParse("1")}}

			response := v.Convert(t.Context(), review(t, pod, nil))
			var patches []string
			for _, patch := range response.Patches {
				patches = append(patches, patch.Operation+" "+patch.Path)
			}
			slices.Sort(patches)
			if diff := cmp.Diff(c.patches, patches); diff != "" {
				t.Errorf("Patches (-want +got):\n%s", diff)
			}
			if c.podErr != "" || !response.Allowed {
				expectVerdict(t, response, c.podErr)
			}

			job := &batchv1.Job{Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Annotations: pod.Annotations}, Spec: pod.Spec}}}
			expectVerdict(t, v.Workload(t.Context(), review(t, job, nil)), c.templErr)
		})
	}
}

func TestRewritingAConvertedTemplateCannotBringInAFault(t *testing.T) {
	job := func(name corev1.ResourceName, amount string) *batchv1.Job {
		pod := objecttest.Pod("p", 0).Annotate(api.AnnotationModels, "H100").Object()
		pod.Spec.Containers[0].Resources.Limits[name] = resource.MustParse(amount)
		return &batchv1.Job{Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}}}
	}
	v := validator()
	v.NamespaceLabels = func(context.Context, string) (map[string]string, error) {
		return map[string]string{api.LabelConvert: "true"}, nil
	}
	expectVerdict(t, v.Workload(t.Context(), review(t, job(api.ResourceShare, "150"), job(api.ResourceGPU, "1"))), "not whole GPUs")
}
