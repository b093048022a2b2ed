package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/autoscale"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/ephemeral"
	"gpushare.io/gpushare/scheduler/evict"
	"gpushare.io/gpushare/scheduler/extender"
	"gpushare.io/gpushare/scheduler/gang"
	"gpushare.io/gpushare/scheduler/kube"
	"gpushare.io/gpushare/scheduler/leader"
	"gpushare.io/gpushare/scheduler/speculate/mover"
)

// placeholderPeriod is well below the ten seconds between an autoscaler's looks at the cluster.
const placeholderPeriod = 2 * time.Second

type replica struct {
	options  Options
	server   *extender.Server
	hostname string
	// Only watcher's calls may last longer than a handover.
	watcher, writer kubernetes.Interface
	// These are for kinds that client-go does not know.
	dynamicWatcher, dynamicWriter dynamic.Interface
	gangMetrics                   *gang.Metrics
	moves                         *prometheus.CounterVec
}

func newReplica(config *rest.Config, server *extender.Server, options Options) (*replica, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.QPS = -1 // kube-scheduler sets the pace, and the API server has its own fairness.
	watcher, watcherErr := kubernetes.NewForConfig(config)
	dynamicWatcher, dynamicWatcherErr := dynamic.NewForConfig(config)
	config.Timeout = leader.WriteTimeout
	dynamicWriter, dynamicWriterErr := dynamic.NewForConfig(config)
	writer, writerErr := kubernetes.NewForConfig(config)
	hostname, err := os.Hostname()
	return &replica{
		options: options, server: server, hostname: hostname, gangMetrics: gang.NewMetrics(), moves: mover.NewCounter(),
		watcher: watcher, writer: writer, dynamicWatcher: dynamicWatcher, dynamicWriter: dynamicWriter,
	}, errors.Join(watcherErr, writerErr, dynamicWatcherErr, dynamicWriterErr, err)
}

func (r *replica) follow(ctx context.Context) error {
	leases := leader.Watch(ctx, r.watcher, types.NamespacedName{Namespace: r.options.Pod.Namespace, Name: r.options.Lease})
	leader.Follower{Hostname: r.hostname, Lead: r.lead}.Follow(ctx, leases)
	return nil
}

// lead serves one term. Each starts from a new book, so nothing that an earlier one believed can be out of date.
func (r *replica) lead(ctx context.Context) {
	b := book.New(r.options.Policy, time.Now)
	gangs, err := r.readCluster(ctx, b)
	if err != nil {
		slog.Info("The term ended before the cluster was read", "error", err)
		return
	}

	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: r.writer.CoreV1().Events("")})
	events := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: r.options.Name})

	pods := kube.Pods{Client: r.writer}
	evictor := evict.Evictor{Post: pods.Evict, Events: events}
	config := extender.Config{Book: b, Pods: pods, Events: events, Metrics: r.server.Metrics, Gangs: gangs}
	if r.options.Preemption {
		config.Evictor = evictor
	}
	e := extender.New(config)

	var group sync.WaitGroup
	if r.options.Speculation.Journal != "" {
		m := r.newMover(ctx, b, gangs, evictor)
		group.Go(func() { m.Run(ctx) })
	}
	group.Go(func() {
		gang.Runner{Queue: gangs, Metrics: r.gangMetrics, Cluster: kube.Gangs{Pods: pods, Dynamic: r.dynamicWriter}, Evictor: evictor, Events: events}.Run(ctx)
	})
	group.Go(func() { r.serveEphemeral(ctx, b) })
	if r.options.Placeholders {
		placeholders := autoscale.Placeholders{Book: b, Pods: r.writer.CoreV1().Pods(r.options.Pod.Namespace), Owner: r.options.Pod}
		group.Go(func() {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if err := placeholders.Sync(ctx, e.Fragmented()); err != nil {
					slog.Warn("Could not update the autoscaler's placeholders", "error", err)
				}
			}, placeholderPeriod)
		})
	}
	r.server.Lead(ctx, e)
	group.Wait()
}

// readCluster fills the book, and returns the queue of its gangs.
func (r *replica) readCluster(ctx context.Context, b *book.Book) (*gang.Queue, error) {
	if err := kube.Watch(ctx, r.watcher, b, r.options.Name); err != nil {
		return nil, err
	}
	b.Lock()
	gangs := gang.NewQueue(b, gang.Options{
		Scheduler: r.options.Name, Preempt: r.options.Preemption, Patience: r.options.GangPatience, RepairTime: r.options.GangRepairTime,
	})
	b.Unlock()
	return gangs, kube.WatchFinished(ctx, r.watcher, b, gangs)
}

func (r *replica) serveEphemeral(ctx context.Context, b *book.Book) {
	controller := ephemeral.Controller{Book: b, Watcher: r.dynamicWatcher, Writer: ephemeral.Writer{
		Nodes: r.writer.CoreV1().Nodes(), Resources: r.dynamicWriter.Resource(api.EphemeralResources()),
	}}
	if err := controller.Run(ctx); err != nil {
		slog.Error("Ephemeral resources are not served", "error", err)
	}
}
