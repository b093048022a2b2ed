package api

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Request is what a pod asks of GPUs.
type Request struct {
	// Containers are those that ask for a share, in the order in which they start.
	Containers []ContainerRequest
	Models     Models
	// ComputeLimit caps each container at this % of each card's time. Zero is no cap.
	ComputeLimit    int
	LatencyCritical bool
	// Progress is the metric to follow in the containers' logs, if any.
	Progress Metric
	// Migratable pods checkpoint, so they may be evicted to move them.
	Migratable bool
}

// Lifetime says beside which of its pod's other containers a container runs.
type Lifetime int

const (
	// App containers run together, beside every sidecar.
	App Lifetime = iota
	// Sidecar containers start in order and run until the pod ends.
	Sidecar
	// Init containers run one at a time, beside the sidecars listed before them.
	Init
)

// ContainerRequest is what one container asks of each of its cards.
type ContainerRequest struct {
	Name     string
	Lifetime Lifetime
	// GPUs is how many distinct cards it needs.
	GPUs int
	// Share is its part of each card, from 1 to [WholeGPU].
	Share int
	// Memory is its bytes on each card. Zero means the share's part of the card.
	Memory     int64
	Privileged bool
}

// MemoryOn returns the container's memory limit on a card with that many usable bytes.
func (c ContainerRequest) MemoryOn(usable int64) int64 {
	if c.Memory > 0 {
		return c.Memory
	}
	return usable * int64(c.Share) / WholeGPU
}

// Container returns the request of the named container, if it asks for a share.
func (r Request) Container(name string) (ContainerRequest, bool) {
	i := slices.IndexFunc(r.Containers, func(c ContainerRequest) bool { return c.Name == name })
	if i < 0 {
		return ContainerRequest{}, false
	}
	return r.Containers[i], true
}

// Widest returns the container that takes most of a node's cards. It has no GPUs if the pod needs none.
func (r Request) Widest() (widest ContainerRequest) {
	for _, c := range r.Containers {
		if c.GPUs*c.Share > widest.GPUs*widest.Share {
			widest = c
		}
	}
	return widest
}

// MostGPUs returns the most cards that one container needs.
func (r Request) MostGPUs() (most int) {
	for _, c := range r.Containers {
		most = max(most, c.GPUs)
	}
	return most
}

// Fenced reports whether c runs under the shim. Only whole cards with nothing to enforce do not.
func (r Request) Fenced(c ContainerRequest) bool {
	return c.Share < WholeGPU || c.Memory > 0 || c.Privileged || r.ComputeLimit > 0 || r.LatencyCritical
}

// ParsePod reads the request of a pod or a pod template. A pod that asks for no GPU has no Containers.
// With an error it still returns what it could read, so that a running pod stays on the books.
// It ignores what it does not know; [ValidatePod] does not.
func ParsePod(annotations map[string]string, spec *corev1.PodSpec) (Request, error) {
	var (
		request Request
		gpus    int
	)
	errs := []error{
		read(annotations, AnnotationGPUs, &gpus, parseGPUs),
		read(annotations, AnnotationModels, &request.Models, ParseModels),
		read(annotations, AnnotationComputeLimit, &request.ComputeLimit, ParseComputeLimit),
		read(annotations, AnnotationLatencyCritical, &request.LatencyCritical, parseBool),
		read(annotations, AnnotationProgress, &request.Progress, ParseMetric),
		read(annotations, AnnotationMigratable, &request.Migratable, parseBool),
	}
	for container, lifetime := range Containers(spec) {
		c, err := ParseResources(container.Resources.Limits, gpus)
		if err != nil {
			errs = append(errs, fmt.Errorf("container %q: %w", container.Name, err))
		}
		if c.GPUs > 0 {
			c.Name, c.Lifetime, c.Privileged = container.Name, lifetime, IsPrivileged(container)
			request.Containers = append(request.Containers, c)
		}
	}
	return request, errors.Join(errs...)
}
