package placement

import "gpushare.io/gpushare/api"

// Host is an amount of a node's CPU, in thousandths of a core, and of its memory, in bytes.
type Host struct {
	CPU, Memory int64
}

// Plus returns h + other.
func (h Host) Plus(other Host) Host { return Host{h.CPU + other.CPU, h.Memory + other.Memory} }

// Minus returns h - other.
func (h Host) Minus(other Host) Host { return Host{h.CPU - other.CPU, h.Memory - other.Memory} }

// Pod is what placement needs to know of a pod. A node tells pods apart by their address,
// so a pod must not change while it is booked.
type Pod struct {
	Host
	// Request has no containers if the pod needs no GPU.
	Request api.Request
	// Owner, if set, is the same for replicas that should be on different cards where there is a choice.
	Owner string
	// Gang, if set, is the same for pods that must never share a card.
	Gang string
	// Borrows marks a pod that can be moved later, and so may take idle cards: it is placed by [Spread].
	Borrows bool
}

// Share returns the shares that the pod holds at its peak, over all its cards.
func (p *Pod) Share() int {
	var lasting, peak int
	for _, container := range p.Request.Containers {
		running := lasting + container.GPUs*container.Share
		peak = max(peak, running)
		if container.Lifetime != api.Init {
			lasting = running
		}
	}
	return peak
}
