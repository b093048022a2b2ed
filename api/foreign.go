package api

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// HAMi's resources. Unlike ours, they are amounts for each card.
const (
	hamiMemory   corev1.ResourceName = "nvidia.com/gpumem"
	hamiPercent  corev1.ResourceName = "nvidia.com/gpumem-percentage"
	hamiCores    corev1.ResourceName = "nvidia.com/gpucores"
	hamiPriority corev1.ResourceName = "nvidia.com/priority"
)

// foreignResources are how NVIDIA's plugin and HAMi are asked for GPUs.
var foreignResources = []corev1.ResourceName{ResourceGPU, hamiMemory, hamiPercent, hamiCores, hamiPriority}

// IsForeign reports whether [ConvertIn] replaces the resource.
func IsForeign(name corev1.ResourceName) bool { return slices.Contains(foreignResources, name) }

// AsksForeign reports whether any container has a limit that [ConvertIn] replaces.
func AsksForeign(spec *corev1.PodSpec) bool {
	for container := range Containers(spec) {
		if hasForeign(container.Resources.Limits) {
			return true
		}
	}
	return false
}

func hasForeign(limits corev1.ResourceList) bool {
	return slices.ContainsFunc(foreignResources, func(name corev1.ResourceName) bool {
		_, named := limits[name]
		return named
	})
}

// foreignRequest is one container's request, for each card. As in HAMi, zero is the same as unset.
type foreignRequest struct {
	gpus, mebibytes, percent, cores int
}

// parseForeign returns a request with no gpus if the limits ask for none.
func parseForeign(limits corev1.ResourceList) (foreignRequest, error) {
	var errs []error
	number := func(name corev1.ResourceName, most int64, what string) int {
		amount := limits[name]
		if amount.Sign() < 0 || amount.CmpInt64(most) > 0 || amount.MilliValue()%1000 != 0 {
			errs = append(errs, fmt.Errorf("%s: %s is not %s: give a plain whole number, at most %d", name, &amount, what, most))
			return 0
		}
		return int(amount.Value())
	}
	request := foreignRequest{
		gpus: number(ResourceGPU, MaxGPUs, "a number of GPUs"),
		// The bound is above any card, and below any amount written with Mi or Gi.
		mebibytes: number(hamiMemory, mebibyte-1, "a number of MiB, such as 16384 for 16Gi"),
		percent:   number(hamiPercent, WholeGPU, "a percentage of GPU memory"),
		cores:     number(hamiCores, WholeGPU, "a percentage of GPU time"),
	}
	if request.mebibytes > 0 && request.percent > 0 {
		errs = append(errs, fmt.Errorf("%s and %s both set the memory: remove one", hamiMemory, hamiPercent))
	}
	if _, counted := limits[ResourceGPU]; !counted && request != (foreignRequest{}) {
		request.gpus = 1
	}
	return request, errors.Join(errs...)
}

// share returns the share of each card that gives the container the memory that it had.
func (r foreignRequest) share(bare int) int {
	switch {
	case r.mebibytes > 0:
		return max(r.cores, 1)
	case r.percent > 0:
		return r.percent
	case r == foreignRequest{gpus: 1}:
		return bare
	}
	return WholeGPU
}

// computeLimit is zero for no cap.
func (r foreignRequest) computeLimit() int { return r.cores % WholeGPU }

// HasRivalResource reports whether the list has cards by a name that NVIDIA's device plugin, or HAMi's, gives them.
func HasRivalResource(resources corev1.ResourceList) bool {
	whole, shared := resources[ResourceGPU], resources[ResourceGPU+".shared"]
	return !whole.IsZero() || !shared.IsZero()
}
