package gang

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"gpushare.io/gpushare/scheduler/book"
)

const (
	syncPeriod = 25 * time.Millisecond
	// maxInFlight bounds the requests of one round that are at the API server at once.
	maxInFlight = 32
)

// Runner carries out what a [Queue] asks for.
type Runner struct {
	Queue   *Queue
	Metrics *Metrics
	Cluster interface {
		// Call removes our gate from the pod, and has kube-scheduler try it.
		Call(ctx context.Context, pod *book.Pod) error
		// MinMember reads the size of the pod's gang from its PodGroup.
		MinMember(ctx context.Context, pod *book.Pod) (int, error)
	}
	Evictor interface {
		Evict(ctx context.Context, pods []*book.Pod, reason, message string) ([]*book.Pod, error)
	}
	Events interface {
		Event(object runtime.Object, eventType, reason, message string)
	}
}

// Run serves the queue until ctx ends. A round does not wait for the requests of the last.
func (r Runner) Run(ctx context.Context) {
	r.Metrics.queue.Store(r.Queue)
	defer r.Metrics.queue.Store(nil)
	var rounds sync.WaitGroup
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var actions Actions
		r.Queue.book.Locked(func() { actions = r.Queue.Sync() })
		rounds.Go(func() { r.Do(ctx, actions) })
	}, syncPeriod)
	rounds.Wait()
}

// Do carries out one round's actions. What fails is asked for again by a later round.
func (r Runner) Do(ctx context.Context, actions Actions) {
	var requests errgroup.Group
	requests.SetLimit(maxInFlight)
	for _, pod := range actions.Calls {
		requests.Go(func() error { return r.Cluster.Call(ctx, pod) })
	}
	for _, eviction := range actions.Evictions {
		requests.Go(func() error { return r.evict(ctx, eviction) })
	}
	for _, pod := range actions.Lookups {
		requests.Go(func() error {
			size, err := r.Cluster.MinMember(ctx, pod)
			r.Queue.book.Locked(func() { r.Queue.SetSize(pod, size, err) })
			return nil
		})
	}
	for _, notice := range actions.Notices {
		for _, pod := range notice.Pods {
			r.Events.Event(pod.Reference(), corev1.EventTypeWarning, "GangWaiting", notice.Message)
		}
	}
	if err := requests.Wait(); err != nil && ctx.Err() == nil {
		slog.Warn("A request for a gang failed", "error", err)
	}
}

func (r Runner) evict(ctx context.Context, eviction Eviction) error {
	evicted, err := r.Evictor.Evict(ctx, eviction.Pods, eviction.Reason, eviction.Message)
	r.Metrics.evicted.WithLabelValues(eviction.Reason).Add(float64(len(evicted)))
	r.Queue.book.Locked(func() { r.Queue.Spared(eviction.Pods[len(evicted):]) })
	return err
}
