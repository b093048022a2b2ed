//go:build e2e

package soak

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"gpushare.io/gpushare/test/cluster"
)

// pollInterval is half of the shortest time for which a container works.
const pollInterval = 500 * time.Millisecond

const fullCards = "sightings of a card at least 90% full"

// soak is a cluster under watch.
type soak struct {
	*cluster.Cluster
	t    *testing.T
	pods typedcorev1.PodInterface
	// firstCards has the UUID of each node's first card.
	firstCards map[string]string

	// listed has the pods by name, as the API server last gave them.
	listed atomic.Pointer[map[string]*corev1.Pod]
	// asks has the [Ask] of every pod that was ever submitted, by name.
	asks sync.Map

	mu     sync.Mutex
	counts map[string]int
}

// watch lists the pods, and checks the nodes' cards, until the test ends.
func (s *soak) watch() {
	s.listed.Store(new(map[string]*corev1.Pod))
	var loops sync.WaitGroup
	s.t.Cleanup(loops.Wait)
	loops.Go(func() { wait.UntilWithContext(s.t.Context(), s.listPods, pollInterval) })
	for _, node := range s.Nodes {
		loops.Go(func() {
			wait.UntilWithContext(s.t.Context(), func(context.Context) { s.checkCards(node) }, pollInterval)
		})
	}
}

// listPods polls, because an informer backs off for long after the API server has died.
func (s *soak) listPods(ctx context.Context) {
	list, err := s.pods.List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	pods := map[string]*corev1.Pod{}
	for _, pod := range list.Items {
		pods[pod.Name] = &pod
	}
	s.listed.Store(&pods)
}

func (s *soak) checkCards(node *cluster.Node) {
	full, err := CheckCards(tenantsOf(node))
	if err != nil {
		s.t.Errorf("%s On %s, %v", now(), node.Name, err)
	}
	for range full {
		s.count(fullCards)
	}
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

// report judges what every container printed, also those that nobody waited for, and logs the counts.
func (s *soak) report() {
	for pod, ask := range s.asks.Range {
		s.count("pods submitted")
		if stage, err := s.judge(pod.(string), ask.(Ask)); err != nil {
			s.t.Error(err)
		} else if stage >= Filled {
			s.count("containers that filled their limit and got no more")
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, what := range slices.Sorted(maps.Keys(s.counts)) {
		s.t.Logf("%6d %s", s.counts[what], what)
	}
	if s.counts[fullCards] == 0 {
		s.t.Error("No card was ever seen full, so none could have been seen overbooked")
	}
}

// now matches a line to the cluster's logs.
func now() string { return time.Now().Format("15:04:05.000") }
