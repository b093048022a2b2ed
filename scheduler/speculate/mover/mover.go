// Package mover moves the pods that have said they can move: to a less crowded GPU, as the policy chooses,
// and back together when a waiting pod needs the room. A move holds the target, evicts the pod,
// and leaves the hold to the replacement that its controller makes.
//
// Each move is first recorded in a journal, from which a new leader holds the places again. Only a pod whose controller's
// template has the same request is moved, and none for speed from a node that did not answer the last time. Room is made
// for a waiting pod, or a complete gang's needed members, at most once in [speculate.Cooldown].
package mover

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/preempt"
	"gpushare.io/gpushare/scheduler/speculate"
)

// maxInFlight is how many replacements may be awaited when a further move starts.
const maxInFlight = 4

// Evictor ends pods, as [evict.Evictor] does.
type Evictor interface {
	Evict(ctx context.Context, pods []*book.Pod, reason, message string) ([]*book.Pod, error)
}

// Events records Kubernetes events.
type Events interface {
	Event(object runtime.Object, eventType, reason, message string)
}

// Gangs knows which gangs wait for room, as [gang.Queue] does. It is called with the book locked.
type Gangs interface {
	Waiting() map[string][]*book.Pod
	RoomMade(gang string)
}

// Agents says which pods are the nodes' agents, and how to read them.
type Agents struct {
	Namespace string
	Selector  labels.Selector
	// Scrape returns the metrics of the agent with that IP.
	Scrape func(ctx context.Context, ip string) ([]byte, error)
}

// Config is what a [Mover] works with.
type Config struct {
	Book    *book.Book
	Gangs   Gangs
	Policy  speculate.Policy
	Agents  Agents
	Objects Objects
	Store   Store
	Evictor Evictor
	Events  Events
	// Moves is from [NewCounter].
	Moves *prometheus.CounterVec
}

// Mover serves one term as leader. It is not safe for concurrent use, and takes the book's lock itself.
type Mover struct {
	Config

	journal  journal
	restored bool
	// reaches has an entry for each bound migratable pod that has been looked at.
	reaches map[types.UID]reach
	// readings are those of the last step alone, so none is stale.
	readings map[containerKey]reading
	// deaf says that an agent did not answer then, which has been logged.
	deaf bool
	// waits has the pods and gangs for which room has been sought.
	waits map[string]waitState
}

// New returns a mover for a book that is up to date.
func New(config Config) *Mover { return &Mover{Config: config} }

// NewCounter returns the count of moves, which outlives terms.
func NewCounter() *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "gpushare_scheduler_moves_total",
		Help: "Migratable pods evicted to move them: for speed, or to make room for a waiting pod.",
	}, []string{"reason"})
	counter.WithLabelValues(forSpeed)
	counter.WithLabelValues(forRoom)
	return counter
}

// Run moves pods until ctx ends.
func (m *Mover) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := m.Step(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("Could not move a pod", "error", err)
		}
	}, speculate.Period)
}

// Step reads the agents and carries out at most one plan. A waiting pod comes before a faster one.
func (m *Mover) Step(ctx context.Context) error {
	if err := m.Restore(ctx); err != nil {
		return err
	}
	var (
		pods     []*book.Pod
		inFlight []entry
	)
	m.Book.Locked(func() { pods, inFlight = m.migratable(), m.inFlight() })
	m.learnReaches(ctx, pods)
	m.readAgents(ctx, pods)
	if len(pods) == 0 || len(inFlight) >= maxInFlight {
		return nil
	}
	var (
		p     plan
		found bool
	)
	m.Book.Locked(func() {
		if p, found = m.planRoom(pods); found {
			m.hold(&p)
		}
	})
	// No place is held for a gang, so the room that is being made for one would look idle.
	if !found && !slices.ContainsFunc(inFlight, func(e entry) bool { return e.For != "" }) {
		p, found = m.planSpeed()
	}
	if !found {
		return nil
	}
	return m.carryOut(ctx, p)
}

// migratable returns the bound pods that have opted in.
func (m *Mover) migratable() []*book.Pod {
	var pods []*book.Pod
	for node := range m.Book.Nodes() {
		for booking := range node.Bookings() {
			if booking.Pod.Needs.Request.Migratable && booking.State == book.Bound && booking.Pod.UsesGPU() && !booking.Ending() {
				pods = append(pods, booking.Pod)
			}
		}
	}
	return pods
}

// movable reports whether the pod may be evicted now.
func (m *Mover) movable(booking *book.Booking, now time.Time) bool {
	reach, known := m.reaches[booking.Pod.UID]
	if !known || reach.refusal != nil || !booking.Pod.Movable || booking.State != book.Bound || booking.Ending() || booking.Spared(now) {
		return false
	}
	return preempt.Overdrawn(m.Book, []*book.Pod{booking.Pod}) == nil
}
