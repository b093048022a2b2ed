package inspect

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// Usage is what the agent has measured of a container. Each figure is that of its busiest card, but Denied is the sum.
type Usage struct {
	// Now is nil while a card does not answer.
	Now        *Amount `json:"now"`
	Peak       Amount  `json:"peak"`
	MeanShares int     `json:"meanShares"`
	// Seconds is the time that Peak and MeanShares cover.
	Seconds          float64 `json:"seconds"`
	ThrottledSeconds float64 `json:"throttledSeconds"`
	Denied           int64   `json:"allocationsDenied"`
}

// explainCards fills in a bound pod's cards and limits, and its use of them.
func (c *Client) explainCards(ctx context.Context, e *Explanation, pod *book.Pod) {
	if pod.Cards == nil {
		if pod.UsesGPU() && !pod.Ended {
			e.reason("It came to its node without gpushare's scheduler, and the agent there has given it no GPU yet.")
		}
		return
	}
	var inventory []api.Card
	if node, err := c.kube.CoreV1().Nodes().Get(ctx, pod.Node, metav1.GetOptions{}); apierrors.IsForbidden(err) {
		e.note("You may not read its node, so the health of its GPUs is unknown.")
	} else if err != nil {
		e.note("The health of its GPUs is unknown: %v", err)
	} else {
		inventory = book.NodeOf(node).Inventory.Cards
	}
	r := c.readAgentOf(ctx, e, pod)
	for i, request := range pod.Needs.Request.Containers {
		grant := &e.Containers[i]
		var measured []figures
		for _, uuid := range pod.Cards[request.Name] {
			card := e.cardOf(uuid, inventory)
			card.complete(r)
			grant.Cards = append(grant.Cards, card)
			if own := r.of(subject{pod.Namespace, pod.Name, request.Name, uuid}); own != nil {
				measured = append(measured, own)
			}
		}
		if len(grant.Cards) == 0 {
			continue
		}
		size := slices.MinFunc(grant.Cards, func(a, b Card) int { return cmp.Compare(a.Memory, b.Memory) }).Memory
		grant.Limit.Memory = request.MemoryOn(size)
		if len(measured) > 0 && size > 0 {
			grant.Usage = usageOf(measured)
			grant.Advice = advise(*grant, size, evenlySplit(pod.Needs.Request))
		}
	}
}

func (e *Explanation) cardOf(uuid string, inventory []api.Card) Card {
	i := slices.IndexFunc(inventory, func(card api.Card) bool { return card.UUID == uuid })
	if i < 0 {
		return Card{UUID: uuid}
	}
	if fault := inventory[i].Fault; fault != "" {
		e.reason("GPU %d %s", i, fault)
	}
	return Card{UUID: uuid, Index: &i, Model: inventory[i].Model, Memory: inventory[i].Memory}
}

// readAgentOf notes why, if it returns nil.
func (c *Client) readAgentOf(ctx context.Context, e *Explanation, pod *book.Pod) *reading {
	if pod.Ended {
		e.note("An agent keeps no figures of a pod that has ended. Prometheus has its peaks, if it scrapes gpushare.")
		return nil
	}
	var answers map[string]answer
	components, err := c.components(ctx, pod.Node)
	if err == nil {
		answers, err = c.askAgents(ctx, components, []string{pod.Node}, nil)
	}
	answer := answers[pod.Node]
	if err != nil {
		e.note("Use is unknown: %s", c.whyUnread(err))
	} else if answer.err != nil {
		e.note("Use is unknown: the agent of %s %v.", pod.Node, answer.err)
	}
	return answer.reading
}

func usageOf(cards []figures) *Usage {
	u := &Usage{Now: &Amount{}}
	for _, own := range cards {
		if now := own.used(ofContainer); now == nil || u.Now == nil {
			u.Now = nil
		} else {
			u.Now = &Amount{max(u.Now.Shares, now.Shares), max(u.Now.Memory, now.Memory)}
		}
		u.Peak.Shares = max(u.Peak.Shares, sharesOf(own[ofContainer+"compute_peak_ratio"]))
		u.Peak.Memory = max(u.Peak.Memory, int64(own[ofContainer+"memory_peak_bytes"]))
		if seconds := own[ofContainer+"observed_seconds"]; seconds > 0 {
			u.Seconds, u.MeanShares = max(u.Seconds, seconds), max(u.MeanShares, sharesOf(own[ofContainer+"compute_seconds_total"]/seconds))
		}
		u.ThrottledSeconds = max(u.ThrottledSeconds, own[ofContainer+"throttled_seconds_total"])
		u.Denied += int64(own[metricDenied])
	}
	// The agent has no peak until it has seen a full window.
	u.Peak.Shares = max(u.Peak.Shares, u.MeanShares)
	if u.Now != nil {
		u.Peak.Shares = max(u.Peak.Shares, u.Now.Shares)
	}
	return u
}
