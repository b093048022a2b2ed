package ephemeral

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

const (
	// settleTime gathers a burst of changes to pods and nodes into one pass, as each pass reads the whole book.
	settleTime = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// Controller serves the EphemeralResources for one term as leader. It takes nodes and pods from the scheduler's book.
type Controller struct {
	Book    *book.Book
	Watcher dynamic.Interface
	Writer  Writer

	// anchors has the pods that resources name. The book's lock guards it.
	anchors sets.Set[types.NamespacedName]
}

// Run serves until ctx ends.
func (c *Controller) Run(ctx context.Context) error {
	// There is only one item of work, as each pass decides everything.
	var pass struct{}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[struct{}](settleTime, lastRetry))
	defer context.AfterFunc(ctx, queue.ShutDown)()

	informer := dynamicinformer.NewFilteredDynamicInformer(c.Watcher, api.EphemeralResources(), "", 0, nil, nil).Informer()
	now := func(any) { queue.Add(pass) }
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: now, UpdateFunc: func(_, o any) { now(o) }, DeleteFunc: now}); err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return nil
	}
	c.observe(func() { queue.AddAfter(pass, settleTime) })

	for queue.Add(pass); ; queue.Done(pass) {
		if _, over := queue.Get(); over || ctx.Err() != nil {
			return nil
		}
		plan := c.decide(informer.GetStore().List())
		if err := c.Writer.Apply(ctx, plan); err != nil {
			slog.Warn("Could not update ephemeral resources", "error", err)
			queue.AddRateLimited(pass)
		} else {
			queue.Forget(pass)
		}
		if !plan.NextExpiry.IsZero() {
			queue.AddAfter(pass, plan.NextExpiry.Sub(c.Book.Now()))
		}
	}
}

func (c *Controller) observe(changed func()) {
	c.Book.Lock()
	defer c.Book.Unlock()
	c.Book.Observe(book.Observer{Node: changed, Pod: func(pod *book.Pod) {
		if c.anchors.Has(nameOf(pod)) || slices.ContainsFunc(slices.Collect(maps.Keys(pod.Extended)), api.IsEphemeral) {
			changed()
		}
	}})
}

func (c *Controller) decide(objects []any) Plan {
	var resources []*api.EphemeralResource
	anchors := sets.Set[types.NamespacedName]{}
	for _, object := range objects {
		resource, err := decode(object)
		if err != nil {
			slog.Warn("Skipping an EphemeralResource", "error", err)
			continue
		}
		resources = append(resources, resource)
		anchors.Insert(anchorOf(resource))
	}
	var state State
	c.Book.Locked(func() { c.anchors, state = anchors, readState(c.Book, anchors) })
	return Decide(resources, state, c.Book.Now())
}

func decode(object any) (*api.EphemeralResource, error) {
	fields, ok := object.(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("unexpected %T in a watch", object)
	}
	var resource api.EphemeralResource
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields.Object, &resource); err != nil {
		return nil, fmt.Errorf("%s/%s: %w", fields.GetNamespace(), fields.GetName(), err)
	}
	return &resource, nil
}
