package scheduler

import (
	"context"
	"log/slog"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/evict"
	"gpushare.io/gpushare/scheduler/kube"
	"gpushare.io/gpushare/scheduler/speculate"
	"gpushare.io/gpushare/scheduler/speculate/mover"
)

// Speculation configures the moving of migratable pods.
type Speculation struct {
	Policy speculate.Policy
	// Journal is the name of a ConfigMap in the pod's namespace. Without one, no pod is moved.
	Journal string
	// AgentLabels select the agents' pods, in the same namespace.
	AgentLabels map[string]string
	// AgentTokenFile has the token for agents whose metrics are protected.
	AgentTokenFile string
}

// newMover returns with the last leader's places held again, so that no other pod takes one.
func (r *replica) newMover(ctx context.Context, b *book.Book, gangs mover.Gangs, evictor evict.Evictor) *mover.Mover {
	options, namespace := r.options.Speculation, r.options.Pod.Namespace
	m := mover.New(mover.Config{
		Book:    b,
		Gangs:   gangs,
		Policy:  options.Policy,
		Agents:  mover.Agents{Namespace: namespace, Selector: labels.SelectorFromSet(options.AgentLabels), Scrape: mover.NewScraper(options.AgentTokenFile)},
		Objects: kube.Objects{Client: r.writer},
		Store:   kube.Journal{Client: r.writer, Name: types.NamespacedName{Namespace: namespace, Name: options.Journal}},
		Evictor: evictor,
		Events:  evictor.Events,
		Moves:   r.moves,
	})
	if err := m.Restore(ctx); err != nil {
		slog.Warn("No pod is moved until this can be read", "error", err)
	}
	return m
}
