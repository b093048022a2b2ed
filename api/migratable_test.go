package api

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestValidateJob(t *testing.T) {
	type rules = []batchv1.PodFailurePolicyRule
	rule := func(action batchv1.PodFailurePolicyAction, status corev1.ConditionStatus) batchv1.PodFailurePolicyRule {
		return batchv1.PodFailurePolicyRule{Action: action, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: status}}}
	}
	ignore, failOnExit := rule("Ignore", "True"), batchv1.PodFailurePolicyRule{Action: "FailJob"}
	for name, test := range map[string]struct {
		migratable string
		rules      rules
		ok         bool
	}{
		"a Job that stays needs no policy": {"false", nil, true},
		"one that moves does":              {"true", nil, false},
		"disruptions are ignored first":    {"true", rules{ignore, failOnExit}, true},
		"an exit code could match first":   {"true", rules{failOnExit, ignore}, false},
		"disruptions are counted":          {"true", rules{rule("Count", "True")}, false},
		"all but disruptions are ignored":  {"true", rules{rule("Ignore", "False")}, false},
	} {
		err := ValidateJob(map[string]string{AnnotationMigratable: test.migratable}, &batchv1.PodFailurePolicy{Rules: test.rules})
		if (err == nil) != test.ok {
			t.Errorf("%s: error = %v", name, err)
		}
	}
}
