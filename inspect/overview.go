package inspect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// Overview is the result of `gpushare top`. A nil amount is unknown, which is never shown as zero.
type Overview struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	// Namespace is set if only its pods are shown.
	Namespace string    `json:"namespace,omitempty"`
	Totals    Totals    `json:"totals"`
	Nodes     []Node    `json:"nodes"`
	Waiting   []Waiting `json:"waiting"`
	notes

	// brief shows one line for each node.
	brief bool
}

// Totals cover every node in view, even past the limit. Booked counts the pods in view.
type Totals struct {
	Nodes    int    `json:"nodes"`
	GPUs     int    `json:"gpus"`
	Pods     int    `json:"pods"`
	Capacity Amount `json:"capacity"`
	Booked   Amount `json:"booked"`
}

// Node is a node that has cards from gpushare.
type Node struct {
	Name     string   `json:"name"`
	Problems []string `json:"problems,omitempty"`
	GPUs     []GPU    `json:"gpus"`

	// held is what the pods in view have booked.
	held Amount
}

// Card names a GPU. Only its UUID is known to a user who may read neither its node nor its agent.
type Card struct {
	UUID   string `json:"uuid"`
	Index  *int   `json:"index,omitempty"`
	Model  string `json:"model,omitempty"`
	Memory int64  `json:"memoryBytes,omitempty"`
}

// GPU is a card with what every namespace books and uses of it.
type GPU struct {
	Card
	Fault      string      `json:"fault,omitempty"`
	Booked     *Amount     `json:"booked"`
	Used       *Amount     `json:"used"`
	Containers []Container `json:"containers"`
}

// Container is one container's part of one card.
type Container struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Name      string `json:"name"`
	// Booked has no memory if that is a part of a card whose size is unknown.
	Booked Amount  `json:"booked"`
	Used   *Amount `json:"used"`
	Denied int64   `json:"allocationsDenied,omitempty"`

	request api.ContainerRequest
	// alone is whether the pod has no other container with a share.
	alone bool
}

// Waiting is a pod that has no cards yet.
type Waiting struct {
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	Since     time.Time `json:"since"`
	Shares    int       `json:"shares"`
}

func (o *Overview) fill(s *scene, options TopOptions) {
	slices.SortFunc(s.pods, func(a, b *book.Pod) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	placed := map[string][]*book.Pod{}
	for _, pod := range s.pods {
		if pod.Cards != nil {
			placed[pod.Node] = append(placed[pod.Node], pod)
		} else if pod.Deadline.IsZero() && len(options.Nodes) == 0 && options.Selector == "" {
			o.Waiting = append(o.Waiting, Waiting{pod.Namespace, pod.Name, pod.Created, pod.Needs.Share()})
		}
	}
	slices.SortStableFunc(o.Waiting, func(a, b Waiting) int { return a.Since.Compare(b.Since) })

	machines := s.machines
	if s.blind {
		machines = machinesNamedBy(placed)
	}
	for _, m := range machines {
		pods := placed[m.Name]
		if !m.known || (len(options.Nodes) > 0 && !slices.Contains(options.Nodes, m.Name)) || (s.namespace != "" && len(pods) == 0) {
			continue
		}
		node := nodeOf(m, pods, s)
		o.Nodes = append(o.Nodes, node)
		o.Totals.Nodes++
		o.Totals.GPUs += len(node.GPUs)
		o.Totals.Pods += len(pods)
		o.Totals.Booked = o.Totals.Booked.plus(node.held)
		o.Totals.Capacity = o.Totals.Capacity.plus(node.capacity())
	}
}
