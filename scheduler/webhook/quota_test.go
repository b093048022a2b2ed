package webhook_test

import (
	"context"
	"errors"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/scheduler/webhook"
)

func TestMemoryMustBeStatedWhereAQuotaCountsIt(t *testing.T) {
	memory := corev1.ResourceList{"requests." + api.ResourceMemory: resource.MustParse("10Gi")}
	class := func(operator corev1.ScopeSelectorOperator) *corev1.ScopeSelector {
		return &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
			{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: operator, Values: []string{"high"}},
		}}
	}
	const refusal = `quota "team" counts GPU memory`
	cases := map[string]struct {
		quota  corev1.ResourceQuotaSpec
		stated bool
		want   string
	}{
		"a share alone is refused":              {quota: corev1.ResourceQuotaSpec{Hard: memory}, want: refusal},
		"stated memory is admitted":             {quota: corev1.ResourceQuotaSpec{Hard: memory}, stated: true},
		"a quota on shares asks nothing":        {quota: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"requests." + api.ResourceShare: {}}}},
		"nor does one on another class":         {quota: corev1.ResourceQuotaSpec{Hard: memory, ScopeSelector: class(corev1.ScopeSelectorOpIn)}},
		"nor one on pods that have a deadline":  {quota: corev1.ResourceQuotaSpec{Hard: memory, Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating}}},
		"one on all but another class does ask": {quota: corev1.ResourceQuotaSpec{Hard: memory, ScopeSelector: class(corev1.ScopeSelectorOpNotIn)}, want: refusal},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			pod := objecttest.Pod("p", 90)
			if c.stated {
				pod.Memory(objecttest.GiB)
			}
			v := validator(corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "team"}, Spec: c.quota})
			expectVerdict(t, v.Pod(t.Context(), review(t, pod.Object(), nil)), c.want)
		})
	}
}

func TestUnreadableQuotasStopAPodButNotAJob(t *testing.T) {
	v := webhook.Validator{Quotas: func(context.Context, string) ([]corev1.ResourceQuota, error) { return nil, errors.New("unreachable") }}
	expectVerdict(t, v.Pod(t.Context(), review(t, objecttest.Pod("p", 10).Object(), nil)), "unreachable")
	expectVerdict(t, v.Workload(t.Context(), review(t, &batchv1.Job{}, nil)), "")
}
