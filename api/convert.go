package api

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Namespace labels that users write.
const (
	// LabelConvert is "true" where pods written for NVIDIA's plugin or HAMi are converted.
	LabelConvert = Prefix + "convert"
	// LabelConvertShare has the share that a bare `nvidia.com/gpu: 1` becomes there, if not a whole GPU.
	LabelConvertShare = Prefix + "convert-share"
)

const (
	hamiModels = "nvidia.com/use-gputype"
	hamiMode   = "nvidia.com/vgpu-mode"
)

// hamiExclusions keep a pod off some cards in ways that gpushare cannot.
var hamiExclusions = []string{"nvidia.com/nouse-gputype", "nvidia.com/use-gpuuuid", "nvidia.com/nouse-gpuuuid"}

// ConvertIn rewrites a pod or a pod template that asks for GPUs in NVIDIA's or HAMi's terms, if its namespace's labels say so,
// and reports whether it did. A second call changes nothing. After an error the pod may be half converted.
func ConvertIn(namespaceLabels map[string]string, meta *metav1.ObjectMeta, spec *corev1.PodSpec) (bool, error) {
	text, set := namespaceLabels[LabelConvert]
	if !set || !AsksForeign(spec) {
		return false, nil
	}
	if enabled, err := parseBool(text); err != nil {
		return false, fmt.Errorf("the namespace's label %s: %q %w", LabelConvert, text, err)
	} else if !enabled {
		return false, nil
	}
	text, set = namespaceLabels[LabelConvertShare]
	if !set {
		return true, convert(meta, spec, WholeGPU)
	}
	bareShare, err := parseNumber(text, WholeGPU, "a share of one GPU")
	if err != nil {
		return false, fmt.Errorf("the namespace's label %s: %q %w", LabelConvertShare, text, err)
	}
	return true, convert(meta, spec, bareShare)
}

// convert gives bareShare to a container that has `nvidia.com/gpu: 1` and nothing else.
func convert(meta *metav1.ObjectMeta, spec *corev1.PodSpec, bareShare int) error {
	var split int
	if err := read(meta.Annotations, AnnotationGPUs, &split, parseGPUs); err != nil {
		return err
	}
	var converted, native []podWide
	for container := range Containers(spec) {
		request, err := convertContainer(container, bareShare)
		if err != nil {
			return fmt.Errorf("container %q: %w", container.Name, err)
		}
		if request.gpus > 0 {
			converted = append(converted, podWide{request.gpus, request.share(bareShare), request.computeLimit()})
		} else if own, err := ParseResources(container.Resources.Limits, split); err != nil {
			return fmt.Errorf("container %q: %w", container.Name, err)
		} else if own.GPUs > 0 {
			native = append(native, podWide{gpus: own.GPUs, share: own.Share})
		}
	}
	if len(converted) == 0 {
		return nil
	}
	needs := slices.Concat(converted, native)
	return errors.Join(convertSplit(meta, needs, split), convertCap(meta, needs), convertModels(meta))
}

func convertContainer(container *corev1.Container, bareShare int) (foreignRequest, error) {
	resources := &container.Resources
	if err := requireLimits(resources, foreignResources...); err != nil {
		return foreignRequest{}, err
	}
	request, err := parseForeign(resources.Limits)
	if err != nil || !hasForeign(resources.Limits) {
		return request, err
	}
	isForeign := func(name corev1.ResourceName, _ resource.Quantity) bool { return IsForeign(name) }
	maps.DeleteFunc(resources.Limits, isForeign)
	maps.DeleteFunc(resources.Requests, isForeign)
	if request.gpus == 0 {
		return request, nil
	}

	converted := corev1.ResourceList{ResourceShare: *resource.NewQuantity(int64(request.gpus*request.share(bareShare)), resource.DecimalSI)}
	if request.mebibytes > 0 {
		converted[ResourceMemory] = *resource.NewQuantity(int64(request.gpus)*int64(request.mebibytes)*mebibyte, resource.BinarySI)
	}
	for _, name := range slices.Sorted(maps.Keys(converted)) {
		if own := resources.Limits[name]; !own.IsZero() {
			return request, fmt.Errorf("it has %s, and limits that would be converted to that: keep one kind", name)
		}
		resources.Limits[name] = converted[name]
		// The API server fills a missing request from the limit.
		delete(resources.Requests, name)
	}
	container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == EnvVisibleDevices })
	return request, nil
}

// podWide is what one container needs of the annotations, which bind every container of its pod.
type podWide struct{ gpus, share, computeLimit int }

func convertSplit(meta *metav1.ObjectMeta, needs []podWide, stated int) error {
	gpus := stated
	if split := slices.IndexFunc(needs, func(n podWide) bool { return n.gpus > 1 && n.share < WholeGPU }); split >= 0 && stated == 0 {
		gpus = needs[split].gpus
		metav1.SetMetaDataAnnotation(meta, AnnotationGPUs, strconv.Itoa(gpus))
	}
	if gpus > 0 && slices.ContainsFunc(needs, func(n podWide) bool { return n.gpus != gpus }) {
		return fmt.Errorf("%s holds for the whole pod, and would be %d: give each container with a GPU %s: %d, or move the others to another pod",
			AnnotationGPUs, gpus, ResourceGPU, gpus)
	}
	return nil
}

func convertCap(meta *metav1.ObjectMeta, needs []podWide) error {
	limit := needs[0].computeLimit
	switch _, stated := meta.Annotations[AnnotationComputeLimit]; {
	case stated:
	case slices.ContainsFunc(needs, func(n podWide) bool { return n.computeLimit != limit }):
		return fmt.Errorf("its containers differ in %s, and a pod has one cap: make them equal, or set the annotation %s", hamiCores, AnnotationComputeLimit)
	case limit > 0:
		metav1.SetMetaDataAnnotation(meta, AnnotationComputeLimit, strconv.Itoa(limit))
	}
	return nil
}

func convertModels(meta *metav1.ObjectMeta) error {
	if strings.EqualFold(strings.TrimSpace(meta.Annotations[hamiMode]), "mig") {
		return fmt.Errorf("annotation %s: mig cannot be converted, since a share is not isolated in hardware: remove it to accept a share", hamiMode)
	}
	for _, key := range hamiExclusions {
		if strings.TrimSpace(meta.Annotations[key]) != "" {
			return fmt.Errorf("annotation %s cannot be converted: choose cards with %s or a nodeSelector in its place", key, AnnotationModels)
		}
	}
	if _, stated := meta.Annotations[AnnotationModels]; !stated && strings.TrimSpace(meta.Annotations[hamiModels]) != "" {
		meta.Annotations[AnnotationModels] = meta.Annotations[hamiModels]
	}
	return nil
}
