package webhook_test

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
)

func TestWorkloads(t *testing.T) {
	job := func(share int, annotations map[string]string) *batchv1.Job {
		return &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Annotations: annotations},
			Spec:       batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: objecttest.Pod("p", share).Object().Spec}},
		}
	}
	cron := func(job *batchv1.Job) *batchv1.CronJob {
		return &batchv1.CronJob{Spec: batchv1.CronJobSpec{JobTemplate: batchv1.JobTemplateSpec{ObjectMeta: job.ObjectMeta, Spec: job.Spec}}}
	}
	migratable := job(10, nil)
	migratable.Kind, migratable.Spec.Template.Annotations = "Job", map[string]string{api.AnnotationMigratable: "true"}
	models := map[string]string{api.AnnotationModels: "H100"}
	cases := map[string]struct {
		object, old any
		want        string
	}{
		"a sound Job is admitted":                {object: job(10, nil)},
		"a template is judged as a pod is":       {object: job(150, nil), want: api.AnnotationGPUs},
		"a key on the Job is refused":            {object: job(10, models), want: "move it to the pod template"},
		"so is one on a CronJob's Job":           {object: cron(job(10, models)), want: "move it to the pod template"},
		"a move must not count as a failure":     {object: migratable, want: "podFailurePolicy"},
		"nor in a CronJob":                       {object: cron(migratable), want: "podFailurePolicy"},
		"a change cannot bring in a fault":       {object: job(150, nil), old: job(10, nil), want: api.AnnotationGPUs},
		"an old fault does not block any change": {object: job(150, nil), old: job(150, nil)},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			expectVerdict(t, validator().Workload(t.Context(), review(t, c.object, c.old)), c.want)
		})
	}
}
