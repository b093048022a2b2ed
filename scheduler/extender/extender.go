// Package extender decides for a stock kube-scheduler what it cannot: which card a pod gets.
//
// kube-scheduler calls Filter for one pod at a time, and Bind for many at once. Between its calls,
// a few chores run: they wake pods that now fit, preempt, explain, and let holds expire.
package extender

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/gang"
	"gpushare.io/gpushare/scheduler/placement"
)

// Pods is what the extender asks of the API server.
type Pods interface {
	// Bind gives the pod its node and its cards in one write.
	Bind(ctx context.Context, pod *book.Pod, node string, cards api.Placement) error
	// IsBound reads whether the pod exists and has a node, from no cache.
	IsBound(ctx context.Context, pod *book.Pod) (bool, error)
	// Wake makes kube-scheduler try the pod again.
	Wake(ctx context.Context, pod *book.Pod) error
}

// Evictor ends pods, as [evict.Evictor] does.
type Evictor interface {
	Evict(ctx context.Context, pods []*book.Pod, reason, message string) ([]*book.Pod, error)
}

// Events records Kubernetes events.
type Events interface {
	Event(object runtime.Object, eventType, reason, message string)
}

// Config is what an [Extender] works with.
type Config struct {
	Book    *book.Book
	Pods    Pods
	Events  Events
	Metrics *Metrics
	// Evictor is nil if no pod may be preempted.
	Evictor Evictor
	// Gangs is nil if every pod is placed by itself.
	Gangs *gang.Queue
}

// Extender serves one term as leader.
type Extender struct {
	Config

	// The book's mutex guards these too.
	waiters   map[types.UID]*waiter
	explained map[types.UID]string
	// scratch saves each call a list of every node: in a large cluster, garbage decides the slowest calls.
	scratch []*placement.Node
}

// New returns an extender for a book that is up to date.
func New(config Config) *Extender {
	return &Extender{Config: config, waiters: map[types.UID]*waiter{}, explained: map[types.UID]string{}}
}

// Run does the chores until ctx ends. Each has its own goroutine, so that a slow write in one delays no other.
func (e *Extender) Run(ctx context.Context) {
	var group sync.WaitGroup
	every := func(period time.Duration, chore func(context.Context)) {
		group.Go(func() { wait.UntilWithContext(ctx, chore, period) })
	}
	every(100*time.Millisecond, e.wake)
	every(100*time.Millisecond, e.preempt)
	every(500*time.Millisecond, e.explain)
	every(time.Second, e.expire)
	group.Wait()
}
