// Package inspect is `gpushare top`, `explain` and `doctor`. It reads a cluster with the user's own rights, changes
// nothing there, and says what it could not read instead of failing or guessing.
package inspect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

const (
	requestTimeout = 30 * time.Second
	pageSize       = 1000
	// maxNarrowLists is how many nodes are worth a list each. The API server has an index of pods by node.
	maxNarrowLists = 32
)

// Client reads one cluster. It is not safe for concurrent use.
type Client struct {
	// Namespace is the user's own, as kubectl would take it.
	Namespace string
	// SystemNamespace is where gpushare is installed. If it is empty, it is looked up.
	SystemNamespace string

	kube  kubernetes.Interface
	now   func() time.Time
	token token
	// patience is how long an agent may take to answer.
	patience time.Duration
}

// NewClient returns a client that has not called the cluster yet.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	config.QPS = -1 // The calls in flight are bounded instead.
	config.WarningHandler = rest.NoWarnings{}
	kube, err := kubernetes.NewForConfig(config)
	return &Client{Namespace: metav1.NamespaceDefault, kube: kube, now: time.Now, patience: 3 * time.Second}, err
}

// listAll reads a page at a time, and keeps only what trim makes of each item.
func listAll[List, Item runtime.Object, Trimmed any](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions, trim func(Item) Trimmed,
) ([]Trimmed, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = pageSize, 1
	var all []Trimmed
	err := pages.EachListItemWithAlloc(ctx, options, func(item runtime.Object) error {
		all = append(all, trim(item.(Item)))
		return nil
	})
	return all, err
}

// byNode joins a list for each node. For none or many it makes one list of all nodes, with an empty name.
func byNode[Item any](nodes []string, list func(node string) ([]Item, error)) ([]Item, error) {
	if len(nodes) == 0 || len(nodes) > maxNarrowLists {
		return list("")
	}
	var group errgroup.Group
	lists := make([][]Item, len(nodes))
	for i, node := range nodes {
		group.Go(func() (err error) { lists[i], err = list(node); return err })
	}
	err := group.Wait()
	return slices.Concat(lists...), err
}
