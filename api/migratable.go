package api

import (
	"errors"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ValidateJob refuses a Job with migratable pods if moving one would count as a failure.
func ValidateJob(podAnnotations map[string]string, policy *batchv1.PodFailurePolicy) error {
	var migratable bool
	if err := read(podAnnotations, AnnotationMigratable, &migratable, parseBool); err == nil && migratable && !ignoresDisruptions(policy) {
		return fmt.Errorf("a move would use up the backoffLimit of a Job whose pods have %s: give the pods restartPolicy: Never, and the Job "+
			"podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}, with that rule first", AnnotationMigratable)
	}
	return nil
}

// ignoresDisruptions reports whether a Job with the policy replaces an evicted pod without counting a failure.
// The first rule that matches decides, and an evicted pod may end with any exit code.
func ignoresDisruptions(policy *batchv1.PodFailurePolicy) bool {
	if policy == nil {
		return false
	}
	for _, rule := range policy.Rules {
		if rule.Action != batchv1.PodFailurePolicyActionIgnore {
			return false
		}
		if slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
			return c.Type == corev1.DisruptionTarget && (c.Status == corev1.ConditionTrue || c.Status == "")
		}) {
			return true
		}
	}
	return false
}

// CheckMovable says why a pod cannot be moved even if it is migratable. Other controllers may count an eviction as a failure.
func CheckMovable(pod metav1.Object) error {
	owner := metav1.GetControllerOfNoCopy(pod)
	gang, err := ParseGang(pod)
	switch {
	case owner == nil || !slices.Contains([]string{"batch/v1 Job", "apps/v1 ReplicaSet", "apps/v1 StatefulSet"}, owner.APIVersion+" "+owner.Kind):
		return errors.New("only a pod of a Job, Deployment, ReplicaSet or StatefulSet is sure to be replaced")
	case err != nil || gang.Name != "":
		return errors.New("it is a member of a gang")
	case DoNotDisrupt(pod):
		return errors.New("it has an annotation that asks not to disrupt it")
	}
	return nil
}
