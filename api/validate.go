package api

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
)

var (
	// shareAnnotations mean nothing on a pod that has no share.
	shareAnnotations = []string{AnnotationGPUs, AnnotationModels, AnnotationComputeLimit, AnnotationLatencyCritical, AnnotationProgress, AnnotationMigratable}
	userAnnotations  = slices.Concat(shareAnnotations, []string{AnnotationGang, AnnotationGangSize})
	ownAnnotations   = []string{AnnotationPlacement, AnnotationWake}
)

// ValidatePod is [ParsePod] for admission: it also refuses whatever cannot mean what its author intended.
func ValidatePod(annotations map[string]string, spec *corev1.PodSpec) (Request, error) {
	request, err := ParsePod(annotations, spec)
	errs := []error{err}
	namesShare := false
	for container := range Containers(spec) {
		_, named := container.Resources.Limits[ResourceShare]
		namesShare = namesShare || named
		if err := validateContainer(container, request); err != nil {
			errs = append(errs, fmt.Errorf("container %q: %w", container.Name, err))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		errs = append(errs, validateKey(key, namesShare))
	}
	return request, errors.Join(errs...)
}

// ValidateUpdate refuses a change of annotations that the pod, as it was, can no longer obey.
func ValidateUpdate(old, updated *corev1.Pod) error {
	after, err := ValidatePod(updated.Annotations, &updated.Spec)
	if err := errors.Join(err, ValidateGang(updated)); err != nil || old.Spec.NodeName == "" {
		return err
	}
	for _, key := range []string{AnnotationGPUs, AnnotationModels, AnnotationLatencyCritical, AnnotationGang, AnnotationPlacement} {
		if old.Annotations[key] != updated.Annotations[key] {
			return fmt.Errorf("annotation %s cannot change once the pod has a node: create the pod again", key)
		}
	}
	before := after
	if _, capped := old.Annotations[AnnotationComputeLimit]; !capped {
		before.ComputeLimit = 0
	}
	for _, c := range after.Containers {
		if after.Fenced(c) && !before.Fenced(c) {
			return fmt.Errorf("container %q has whole GPUs and no library that could enforce %s: create the pod again with the annotation",
				c.Name, AnnotationComputeLimit)
		}
	}
	return nil
}

// ValidateOwner refuses pod annotations that were put on a Job, Deployment or the like, where they do nothing.
// One that the pod template has too is harmless, and so is not refused.
func ValidateOwner(owner, template map[string]string) error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(owner)) {
		if _, onPods := template[key]; isOurs(key) && !onPods {
			errs = append(errs, fmt.Errorf("annotation %s has no effect here: move it to the pod template's metadata.annotations", key))
		}
	}
	return errors.Join(errs...)
}

func validateContainer(container *corev1.Container, request Request) error {
	limits := container.Resources.Limits
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		if isMisspelt(name) {
			return fmt.Errorf("unknown resource %s; did you mean %s?", name, nearest(string(name), string(ResourceShare), string(ResourceMemory)))
		}
	}
	if err := requireLimits(&container.Resources, ResourceShare, ResourceMemory); err != nil {
		return err
	}
	if gpus := limits[ResourceGPU]; !gpus.IsZero() && len(request.Containers) > 0 {
		return fmt.Errorf("%s cannot be in one pod with %s: ask for %s: %d in its place", ResourceGPU, ResourceShare, ResourceShare, gpus.Value()*WholeGPU)
	}
	_, hasShare := request.Container(container.Name)
	if hasShare && slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == EnvVisibleDevices }) {
		return fmt.Errorf("gpushare chooses the GPUs of a container with %s: remove its %s variable", ResourceShare, EnvVisibleDevices)
	}
	return nil
}

// isMisspelt spots "nvidia.com/gpu-share", "nvidia.com/gpushare-mem" and the like, which would leave a pod pending for ever.
func isMisspelt(name corev1.ResourceName) bool {
	plain := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(string(name)))
	return name != ResourceShare && name != ResourceMemory && strings.HasPrefix(plain, string(ResourceShare))
}

func validateKey(key string, namesShare bool) error {
	switch {
	case !isOurs(key) || slices.Contains(ownAnnotations, key):
		return nil
	case !slices.Contains(userAnnotations, key):
		return fmt.Errorf("unknown annotation %s; did you mean %s?", key, nearest(key, userAnnotations...))
	case slices.Contains(shareAnnotations, key) && !namesShare:
		return fmt.Errorf("annotation %s has no effect without a share: add %s to a container's limits", key, ResourceShare)
	}
	return nil
}

func isOurs(key string) bool { return strings.HasPrefix(strings.ToLower(key), Prefix) }

func nearest(name string, known ...string) string {
	name = strings.ToLower(name)
	return slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
}

func requireLimits(resources *corev1.ResourceRequirements, names ...corev1.ResourceName) error {
	for _, name := range names {
		if requested, ok := resources.Requests[name]; ok && !requested.Equal(resources.Limits[name]) {
			return fmt.Errorf("%s goes under limits: remove it from requests, or give the same amount in both", name)
		}
	}
	return nil
}
