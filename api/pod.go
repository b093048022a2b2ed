package api

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
)

// Containers yields a pod's init containers, sidecars and containers in the order in which they start.
func Containers(spec *corev1.PodSpec) iter.Seq2[*corev1.Container, Lifetime] {
	return func(yield func(*corev1.Container, Lifetime) bool) {
		for i := range spec.InitContainers {
			container, lifetime := &spec.InitContainers[i], Init
			if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
				lifetime = Sidecar
			}
			if !yield(container, lifetime) {
				return
			}
		}
		for i := range spec.Containers {
			if !yield(&spec.Containers[i], App) {
				return
			}
		}
	}
}

// IsPrivileged reports whether the container sees every device of its node.
func IsPrivileged(container *corev1.Container) bool {
	context := container.SecurityContext
	return context != nil && context.Privileged != nil && *context.Privileged
}

// Ended reports whether the pod's containers will never run again, so that it holds no share.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// AsksForShare reports whether any container has a share in its limits, valid or not.
func AsksForShare(spec *corev1.PodSpec) bool {
	for container := range Containers(spec) {
		if share := container.Resources.Limits[ResourceShare]; !share.IsZero() {
			return true
		}
	}
	return false
}

// Condition returns the pod's condition of that kind, which is zero if it has none.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
