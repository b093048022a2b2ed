package deviceplugin

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record"
	cdi "tags.cncf.io/container-device-interface/specs-go"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/deviceplugin/book"
	"gpushare.io/gpushare/deviceplugin/connection"
	"gpushare.io/gpushare/gpu"
)

const (
	retryInterval = time.Second
	// bindsInFlight is how long a scheduler may take to hear that the agent is leaving.
	bindsInFlight = time.Second
	leaveTimeout  = 20 * time.Second
)

// Driver is what the plugin needs of the GPU backend.
type Driver interface {
	ContainerEdits(uuids []string) (cdi.ContainerEdits, error)
	LimitCgroup(uuid, cgroupDir string, bytes int64) error
}

// Config is what a [Plugin] works with.
type Config struct {
	Cluster  *Cluster
	Book     *book.Book
	Driver   Driver
	Recorder record.EventRecorder
	// Cards returns the node's cards with their present health.
	Cards func() []api.Card
	// Skipped names the cards that cannot be offered, each with its reason.
	Skipped []string

	// HostRoot is where this process sees the host's root.
	HostRoot   string
	KubeletDir string
	NRISocket  string
	// ShimPath is the installed shim, at the same path here and on the host.
	ShimPath string
	// ExemptNamespaces may use GPUs without asking.
	ExemptNamespaces []string
}

// Plugin is the device plugin, the runtime hook, and the node's voice in the API server.
type Plugin struct {
	Config

	hooked     atomic.Bool // The runtime calls the hook.
	registered atomic.Bool // The kubelet has the tokens.
	leaving    atomic.Bool
	silenced   atomic.Bool // The agent has lost the right to write to its node, as in an uninstall.
	// called is whether the runtime has shown the hook a container over the present connection.
	called atomic.Bool
	// expected is when the kubelet was first let go on with a container during that connection.
	expected atomic.Pointer[time.Time]
	// syncing keeps an older list of pods from being applied after a newer one.
	syncing sync.Mutex
}

// Changed tells the plugin that a card's health has changed.
func (p *Plugin) Changed() { p.Cluster.changes.notify() }

// Run serves until ctx ends, and then for as long as pods that were bound to the node still need it.
func (p *Plugin) Run(ctx context.Context) {
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	loops.Go(func() { p.reconcile(serving, "keep the book", func(context.Context) error { return p.syncBook() }) })
	loops.Go(func() { p.reconcile(serving, "tell pods of their grants", (&follower{Plugin: p}).follow) })
	loops.Go(func() { p.reconcile(serving, "publish the node's cards", p.publish) })
	loops.Go(func() { connection.KeepUp(serving, "runtime hook", p.serveHook) })
	loops.Go(func() { connection.KeepUp(serving, "device plugin", p.serveKubelet) })

	<-ctx.Done()
	p.leave(serving)
	stop()
	loops.Wait()
}

// leave stops new binds and sees the earlier ones in: the kubelet fails for good a pod that it admits with no plugin.
func (p *Plugin) leave(ctx context.Context) {
	p.leaving.Store(true)
	p.Changed()
	lastReady := time.Now()
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, leaveTimeout, true, func(context.Context) (bool, error) {
		if inventory, err := api.ParseInventory(p.Cluster.node().Annotations); err == nil && inventory.Ready && !p.silenced.Load() {
			lastReady = time.Now()
		}
		return time.Since(lastReady) > bindsInFlight && !slices.ContainsFunc(p.Cluster.pods(), awaitsKubelet), nil
	})
	if err != nil {
		slog.Warn("Leaving while pods may still be on their way to this node", "waited", leaveTimeout)
	}
}

func awaitsKubelet(pod *corev1.Pod) bool {
	return pod.Status.StartTime == nil && !api.Ended(pod) && api.AsksForShare(&pod.Spec)
}

// errAgain asks [Plugin.reconcile] for another pass although nothing went wrong.
var errAgain = errors.New("more to do later")

// reconcile calls step after every change, and again shortly if it fails.
func (p *Plugin) reconcile(ctx context.Context, what string, step func(context.Context) error) {
	changed, unsubscribe := p.Cluster.changes.subscribe()
	defer unsubscribe()
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if err := step(ctx); err != nil && ctx.Err() == nil {
			if !errors.Is(err, errAgain) {
				slog.Error("Cannot "+what, "error", err)
			}
			retry = time.After(retryInterval)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-retry:
		}
	}
}

// set stores a connection's state, and has the node's readiness follow.
func (p *Plugin) set(state *atomic.Bool, value bool) {
	if state.Swap(value) != value {
		p.Changed()
	}
}

func (p *Plugin) syncBook() error {
	p.syncing.Lock()
	defer p.syncing.Unlock()
	if !p.Cluster.synced() {
		return errAgain
	}
	pods := p.Cluster.pods()
	releaseErr := p.Book.ReleaseLost(gpu.Discovery{Cards: p.Cards(), Skipped: p.Skipped})
	changed, err := p.Book.Sync(pods, p.offeredCards(pods))
	if changed {
		p.Changed()
	}
	return errors.Join(releaseErr, err)
}
