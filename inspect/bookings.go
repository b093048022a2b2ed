package inspect

import (
	"maps"
	"slices"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
)

// nodeOf books the pods on their node's cards, as the scheduler does.
func nodeOf(m machine, pods []*book.Pod, s *scene) Node {
	node, cards := Node{Name: m.Name, Problems: m.problems(), GPUs: make([]GPU, len(m.Inventory.Cards))}, fit.Empty(m.Inventory.Cards)
	for _, pod := range pods {
		request := pod.Needs.Request
		choice := fit.Resolve(request, pod.Cards, cards)
		choice.Book(request, cards)
		for i, container := range request.Containers {
			for _, index := range choice[i] {
				node.GPUs[index].Containers = append(node.GPUs[index].Containers, Container{
					Namespace: pod.Namespace, Pod: pod.Name, Name: container.Name, request: container, alone: len(request.Containers) == 1,
				})
			}
		}
	}
	for i, card := range cards {
		gpu, booked := &node.GPUs[i], Amount{card.Booked.Share, card.Booked.Memory}
		gpu.Card, gpu.Fault = Card{UUID: card.UUID, Model: card.Model, Memory: card.Memory}, card.Fault
		node.held = node.held.plus(booked)
		if !s.blind {
			gpu.Index = &i
		}
		if s.namespace == "" && !s.blind {
			gpu.Booked = &booked
		}
	}
	if s.namespace != "" {
		node.GPUs = slices.DeleteFunc(node.GPUs, func(gpu GPU) bool { return len(gpu.Containers) == 0 })
	}
	return node
}

// machinesNamedBy stands in for nodes that cannot be listed, with the cards that their pods name.
func machinesNamedBy(placed map[string][]*book.Pod) (machines []machine) {
	for name, pods := range placed {
		var uuids []string
		for _, pod := range pods {
			uuids = append(uuids, slices.Concat(slices.Collect(maps.Values(pod.Cards))...)...)
		}
		slices.Sort(uuids)
		m := machine{NodeSpec: book.NodeSpec{Name: name, Inventory: api.Inventory{Ready: true}}, ready: true, known: true}
		for _, uuid := range slices.Compact(uuids) {
			m.Inventory.Cards = append(m.Inventory.Cards, api.Card{UUID: uuid})
		}
		machines = append(machines, m)
	}
	return machines
}

func (n Node) capacity() (sum Amount) {
	for _, gpu := range n.GPUs {
		sum = sum.plus(Amount{api.WholeGPU, gpu.Memory})
	}
	return sum
}

// complete asks the agent for what the node did not tell.
func (c *Card) complete(r *reading) {
	if r != nil && c.Memory == 0 {
		c.Model, c.Memory = r.models[c.UUID], int64(r.of(subject{gpu: c.UUID})[metricUsable])
	}
}

// measure adds the agent's figures, if there are any, and then sizes each container's part.
func (g *GPU) measure(r *reading) {
	g.complete(r)
	card := r.of(subject{gpu: g.UUID})
	g.Used = card.used(ofCard)
	// The agent also counts pods that are out of view: in other namespaces, or force-deleted and still running.
	if shares, ok := card[metricShares]; ok && (g.Booked == nil || int(shares) > g.Booked.Shares) {
		g.Booked = &Amount{int(shares), int64(card[metricBooked])}
	}
	shown := make([]Container, 0, len(g.Containers))
	for _, c := range g.Containers {
		own := r.of(subject{c.Namespace, c.Pod, c.Name, g.UUID})
		// An init container's share passes to those that follow it. The agent has figures only while it runs.
		if c.request.Lifetime == api.Init && own == nil && !c.alone {
			continue
		}
		c.Booked = Amount{c.request.Share, c.request.MemoryOn(g.Memory)}
		c.Used, c.Denied = own.used(ofContainer), int64(own[metricDenied])
		shown = append(shown, c)
	}
	g.Containers = shown
}
