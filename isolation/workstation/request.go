// Package workstation runs a command on a share of a GPU, with no Kubernetes, daemon or root.
//
// The command takes the place of the process that booked for it, so its exit status, signals and
// terminal need no passing on. It inherits a lock on its booking, which therefore ends when the
// command does, however that happens. A detached keeper takes its turn at governing the cards, and
// removes the booking's files at the end.
//
// The lock is descriptor 100. A share is free again once no process has the lock and none of them holds GPU memory; for
// a whole GPU, which has no shim, only the lock counts. So a program that closes every descriptor before it first uses
// the GPU, with no parent left, loses its booking and gets no GPU memory. Every user's bookings count. If a keeper is
// killed, its command's booking, memory limit and cap still hold, and the next `gpushare run` clears up.
package workstation

import (
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"gpushare.io/gpushare/api"
)

// Flags is a request as the user typed it. Empty means not given.
type Flags struct {
	Share, Memory, GPU, ComputeLimit string
	LatencyCritical                  bool
}

// Request is what one command asks of this host's cards.
type Request struct {
	// Request has one container, which stands for the command.
	api.Request
	// Cards are the indexes or UUIDs of the cards to use. With none, the best fit is chosen.
	Cards []string
}

// ParseRequest holds the flags to the rules for a pod.
func ParseRequest(flags Flags) (Request, error) {
	request := Request{Cards: splitIDs(flags.GPU)}
	request.LatencyCritical = flags.LatencyCritical
	if flags.GPU != "" && len(request.Cards) == 0 {
		return Request{}, fmt.Errorf("--gpu: %.64q names no card: give an index or a UUID from nvidia-smi -L", flags.GPU)
	}

	share, ok := parseAmount(flags.Share, "%")
	if !ok || share.IsZero() {
		return Request{}, fmt.Errorf("--share: %.64q is not a share: give a percentage of a GPU, such as 25", flags.Share)
	}
	limits := corev1.ResourceList{api.ResourceShare: share}
	if flags.Memory != "" {
		if limits[api.ResourceMemory], ok = parseAmount(flags.Memory, "B"); !ok {
			return Request{}, fmt.Errorf("--memory: %.64q is not an amount of memory: give one such as 10Gi or 512Mi", flags.Memory)
		}
	}
	command, err := api.ParseResources(limits, len(request.Cards))
	if err != nil {
		return Request{}, flagError{err}
	}
	request.Containers = []api.ContainerRequest{command}

	if flags.ComputeLimit != "" {
		if request.ComputeLimit, err = api.ParseComputeLimit(flags.ComputeLimit); err != nil {
			return Request{}, fmt.Errorf("--compute-limit: %.64q %w", flags.ComputeLimit, err)
		}
	}
	return request, nil
}

// amountPattern leaves out exponents, a large one of which takes minutes to evaluate.
var amountPattern = regexp.MustCompile(`^(-?[0-9][0-9.]{0,19}|\.[0-9]{1,19}) *([A-Za-z]{0,2})$`)

func parseAmount(text, optionalSuffix string) (resource.Quantity, bool) {
	parts := amountPattern.FindStringSubmatch(strings.TrimSuffix(strings.TrimSpace(text), optionalSuffix))
	if parts == nil {
		return resource.Quantity{}, false
	}
	amount, err := resource.ParseQuantity(parts[1] + parts[2])
	return amount, err == nil
}

func splitIDs(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r <= ' ' })
}

// flagError says a message about a pod in the words of the command line.
type flagError struct{ error }

var gpusAnnotationPattern = regexp.MustCompile(`(?:the annotation )?` + regexp.QuoteMeta(api.AnnotationGPUs) + `: "(\d+)"`)

func (e flagError) Error() string {
	return strings.NewReplacer(
		string(api.ResourceMemory), "--memory",
		string(api.ResourceShare), "--share",
		"container's", "command's",
		"raise the annotation", "name more",
	).Replace(gpusAnnotationPattern.ReplaceAllString(e.error.Error(), "$1 card(s) in --gpu"))
}
