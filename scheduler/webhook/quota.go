package webhook

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/api"
)

// These are the only names under which Kubernetes counts an extended resource.
const (
	shareQuota  = corev1.DefaultResourceRequestsPrefix + api.ResourceShare
	memoryQuota = corev1.DefaultResourceRequestsPrefix + api.ResourceMemory
)

// requireMemory refuses a share with no stated memory where a quota counts GPU memory:
// the quota would count nothing, while the container took the share's part of a card.
func requireMemory(request api.Request, spec *corev1.PodSpec, quotas []corev1.ResourceQuota) error {
	unstated := slices.IndexFunc(request.Containers, func(c api.ContainerRequest) bool { return c.Memory == 0 })
	if unstated < 0 {
		return nil
	}
	for _, quota := range quotas {
		if _, counts := quota.Spec.Hard[memoryQuota]; counts && covers(&quota.Spec, spec) {
			return fmt.Errorf("container %q: quota %q counts GPU memory, so it must be stated: add %s, such as 10Gi, to its limits",
				request.Containers[unstated].Name, quota.Name, api.ResourceMemory)
		}
	}
	return nil
}

// requireShareQuota refuses a conversion that would lift a quota: Kubernetes counts a pod as it is afterwards.
func requireShareQuota(spec *corev1.PodSpec, quotas []corev1.ResourceQuota) (err error) {
	for _, quota := range quotas {
		if !covers(&quota.Spec, spec) {
			continue
		}
		if _, counts := quota.Spec.Hard[shareQuota]; counts {
			return nil
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			// NVIDIA's resource is counted under requests, and HAMi's under limits.
			if _, counted, _ := strings.Cut(string(name), "."); api.IsForeign(corev1.ResourceName(counted)) {
				err = fmt.Errorf("quota %q counts %s, which a converted pod does not ask for: add %s to it, at 100 for each GPU, and %s to limit memory too",
					quota.Name, name, shareQuota, memoryQuota)
			}
		}
	}
	return err
}

func covers(quota *corev1.ResourceQuotaSpec, pod *corev1.PodSpec) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, name := range quota.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.ScopeSelector != nil {
		scopes = append(scopes, quota.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !inScope(scope, pod) })
}

// inScope counts a pod into any scope that it does not know: stating memory is never wrong.
func inScope(scope corev1.ScopedResourceSelectorRequirement, pod *corev1.PodSpec) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopePriorityClass:
		class := pod.PriorityClassName
		return map[corev1.ScopeSelectorOperator]bool{
			corev1.ScopeSelectorOpIn:           slices.Contains(scope.Values, class),
			corev1.ScopeSelectorOpNotIn:        !slices.Contains(scope.Values, class),
			corev1.ScopeSelectorOpExists:       class != "",
			corev1.ScopeSelectorOpDoesNotExist: class == "",
		}[scope.Operator]
	default:
		return true
	}
}
