package gang_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/extender"
	"gpushare.io/gpushare/scheduler/gang"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/scheduler/placement"
)

const (
	ours          = "gpushare-scheduler"
	confirmWithin = 10 * time.Second
)

// leader is one term's book, queue and extender.
type leader struct {
	book     *book.Book
	queue    *gang.Queue
	extender *extender.Extender
}

func newLeader(now func() time.Time, nodes []*corev1.Node, pods []*corev1.Pod) leader {
	l := leader{book: book.New(placement.BestFit, now)}
	for _, node := range nodes {
		l.book.SetNode(book.NodeOf(node))
	}
	for _, pod := range pods {
		l.book.SetPod(book.PodOf(pod))
	}
	l.queue = gang.NewQueue(l.book, gang.Options{Scheduler: ours, Preempt: true, Patience: gang.DefaultPatience, RepairTime: gang.DefaultRepairTime})
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodSucceeded {
			l.queue.SetFinished(gang.FinishedOf(pod))
		}
	}
	l.extender = extender.New(extender.Config{Book: l.book, Gangs: l.queue})
	return l
}

// filter returns the node that the extender chooses, or its reason for choosing none.
func (l leader) filter(pod *corev1.Pod, offered []string) (node, refusal string) {
	result := l.extender.Filter(pod, offered)
	if result.NodeNames != nil && len(*result.NodeNames) > 0 {
		return (*result.NodeNames)[0], ""
	}
	return "", result.Error + strings.Join(slices.Compact(slices.Sorted(maps.Values(result.FailedAndUnresolvableNodes))), "; ")
}

// cluster is a world with no faults and no delays, in which a test moves the clock.
type cluster struct {
	leader
	t     *testing.T
	now   time.Time
	nodes []*corev1.Node
	pods  map[string]*corev1.Pod
	// offers stands for kube-scheduler's filters. By default they pass every node.
	offers func(pod, node string) bool

	binds            []heldBind
	evicted, notices []string
	lookups          []*book.Pod
}

type heldBind struct {
	pod, node string
	verdict   <-chan gang.Verdict
}

func newCluster(t *testing.T, nodes ...*objecttest.NodeBuilder) *cluster {
	c := &cluster{t: t, now: time.Unix(1e9, 0), pods: map[string]*corev1.Pod{}, offers: func(_, _ string) bool { return true }}
	for _, node := range nodes {
		c.nodes = append(c.nodes, node.Object())
	}
	c.changeLeader()
	return c
}

func (c *cluster) changeLeader() {
	c.leader, c.binds = newLeader(func() time.Time { return c.now }, c.nodes, slices.Collect(maps.Values(c.pods))), nil
}

func (c *cluster) set(pod *corev1.Pod) {
	c.pods[pod.Name] = pod
	c.book.SetPod(book.PodOf(pod))
}

func (c *cluster) create(pods ...*objecttest.PodBuilder) {
	c.now = c.now.Add(time.Second)
	for _, pod := range pods {
		c.set(admit(pod.Object(), c.now))
	}
}

func (c *cluster) remove(names ...string) {
	for _, name := range names {
		c.book.RemovePod(book.PodOf(c.pods[name]))
		delete(c.pods, name)
	}
}

func (c *cluster) succeed(name string) {
	pod := c.pods[name].DeepCopy()
	pod.Status.Phase = corev1.PodSucceeded
	c.set(pod)
	c.queue.SetFinished(gang.FinishedOf(pod))
}

// try is one attempt of kube-scheduler. It returns the extender's refusal, if any.
func (c *cluster) try(name string) string {
	var offered []string
	for _, node := range c.nodes {
		if c.offers(name, node.Name) {
			offered = append(offered, node.Name)
		}
	}
	if len(offered) == 0 {
		return "no node passes kube-scheduler's own filters"
	}
	node, refusal := c.filter(c.pods[name], offered)
	if node != "" {
		c.binds = append(c.binds, heldBind{name, node, c.queue.Commit(c.pods[name].UID, node, confirmWithin)})
	}
	c.binds = slices.DeleteFunc(c.binds, func(bind heldBind) bool {
		if len(bind.verdict) == 0 {
			return false
		}
		if verdict := <-bind.verdict; verdict.Err == nil {
			c.set(bound(c.pods[bind.pod], bind.node, verdict.Cards, c.now))
		}
		return true
	})
	return refusal
}

// wait has a round each second. Evicted pods stay until the test removes them.
func (c *cluster) wait(d time.Duration) {
	for end := c.now.Add(d); ; c.now = c.now.Add(time.Second) {
		actions := c.queue.Sync()
		for _, pod := range actions.Calls {
			c.set(ungated(c.pods[pod.Name]))
			c.try(pod.Name)
		}
		for _, eviction := range actions.Evictions {
			for _, pod := range eviction.Pods {
				c.evicted = append(c.evicted, pod.Name)
			}
		}
		for _, notice := range actions.Notices {
			c.notices = append(c.notices, notice.Message)
		}
		if c.lookups = append(c.lookups, actions.Lookups...); !c.now.Before(end) {
			return
		}
	}
}

// places returns "node:card,card" for each bound pod whose name has the prefix, in order of name.
func (c *cluster) places(prefix string) (places []string) {
	for _, name := range slices.Sorted(maps.Keys(c.pods)) {
		if pod := book.PodOf(c.pods[name]); strings.HasPrefix(name, prefix) && pod.Node != "" {
			places = append(places, pod.Node+":"+strings.ReplaceAll(strings.Join(pod.Cards["main"], ","), "GPU-"+pod.Node+"-", ""))
		}
	}
	return places
}

func (c *cluster) expectBound(prefix string, count int) {
	c.t.Helper()
	if places := c.places(prefix); len(places) != count {
		c.t.Fatalf("Pods %s* are on %q, want %d bound; notices: %q", prefix, places, count, c.notices)
	}
}

func (c *cluster) expectEvicted(names ...string) {
	c.t.Helper()
	if got := slices.Sorted(slices.Values(c.evicted)); !slices.Equal(got, names) {
		c.t.Fatalf("Evicted %q, want %q", got, names)
	}
}

func (c *cluster) expectNothingHeld() {
	c.t.Helper()
	for hold := range c.book.Holds() {
		c.t.Fatalf("A place on %s is held for %s", hold.Node.Name(), hold.Pod.UID)
	}
}

func (c *cluster) expectNotice(want string) {
	c.t.Helper()
	if len(c.notices) == 0 || !strings.Contains(c.notices[len(c.notices)-1], want) {
		c.t.Fatalf("The notices are %q, want the last to have %q", c.notices, want)
	}
}
