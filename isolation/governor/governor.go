// Package governor divides each card's time among the containers that share it. It reads their
// reports, runs the policy, and writes their orders. It sleeps while no card is contended.
package governor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/isolation/governor/policy"
)

// These bound the CPU that a container can cost the governor by ringing without end.
const (
	roundsPerSecond = 1000
	roundsInABurst  = 16
)

// ErrUnknown is returned for an ID that was never added, or has been removed.
var ErrUnknown = errors.New("the governor does not know this container")

// Usage is a container's use of one card since it was added.
type Usage = policy.Usage

// Governor is safe for concurrent use. A fence must not be in two running governors at once.
type Governor struct {
	log      *slog.Logger
	doorbell *doorbell
	started  time.Time

	mu      sync.Mutex
	policy  policy.Policy
	tenants map[string]*tenant
}

// New returns a governor with no containers. The caller must close it.
func New(log *slog.Logger) (*Governor, error) {
	doorbell, err := newDoorbell()
	if err != nil {
		return nil, err
	}
	return &Governor{log: log, doorbell: doorbell, started: time.Now(), tenants: map[string]*tenant{}}, nil
}

// Add governs a fence under the caller's ID for it, in place of any other with that ID. The fence
// stays the caller's, who must keep it open until it is removed.
func (g *Governor) Add(id string, fence *isolation.Fence) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.remove(id); err != nil {
		return err
	}
	controls, err := fence.OpenControls()
	if err != nil {
		return err
	}
	bell, err := g.doorbell.watch(fence.Doorbell())
	if err != nil {
		return errors.Join(err, controls.Close())
	}
	g.tenants[id] = &tenant{
		fence: fence, controls: controls, bell: bell, job: g.policy.Add(fence.Grant()),
		log: g.log.With("container", id), unheard: true,
	}
	return g.doorbell.interrupt()
}

// Remove lets a container run free of orders. An unknown ID is not an error.
func (g *Governor) Remove(id string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.remove(id)
}

func (g *Governor) remove(id string) error {
	t, ok := g.tenants[id]
	if !ok {
		return nil
	}
	delete(g.tenants, id)
	g.policy.Remove(t.job)
	return errors.Join(g.doorbell.forget(t.bell), t.dismiss(), g.doorbell.interrupt())
}

// SetWeight scales a container's claim on spare time against the others of its group. Its share,
// and containers outside the group, are left alone. It starts in no group, with weight 1.
func (g *Governor) SetWeight(id, group string, weight float64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	t, ok := g.tenants[id]
	if !ok {
		return fmt.Errorf("%w: %s", ErrUnknown, id)
	}
	return t.job.SetWeight(group, weight)
}

// Usage returns a container's use of each of its cards, in its grant's order, or nil for an
// unknown ID.
func (g *Governor) Usage(id string) []Usage {
	g.mu.Lock()
	defer g.mu.Unlock()
	t, ok := g.tenants[id]
	if !ok {
		return nil
	}
	return t.job.Usage(time.Since(g.started))
}

// Run governs until ctx ends, and then returns nil.
func (g *Governor) Run(ctx context.Context) error {
	stop := context.AfterFunc(ctx, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if err := g.doorbell.interrupt(); err != nil {
			g.log.Debug("The governor was closed before it was stopped", "error", err)
		}
	})
	defer stop()

	pace := rate.NewLimiter(roundsPerSecond, roundsInABurst)
	var rings rings
	for ctx.Err() == nil {
		next := g.round(rings)
		time.Sleep(pace.Reserve().Delay())
		var err error
		if rings, err = g.doorbell.wait(next - time.Since(g.started)); err != nil {
			return err
		}
	}
	return nil
}

func (g *Governor) round(rings rings) (next time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Since(g.started)
	for _, t := range g.tenants {
		if t.unheard || t.job.MustBeHeard(now) || rings.include(t.bell) {
			t.listen(now)
		}
	}
	next = g.policy.Step(now)
	for _, t := range g.tenants {
		t.instruct()
	}
	return next
}

// Close lets every container run free of orders. Caps stay in force. Run must have returned.
func (g *Governor) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	var errs []error
	for id := range g.tenants {
		errs = append(errs, g.remove(id))
	}
	return errors.Join(append(errs, g.doorbell.close())...)
}
