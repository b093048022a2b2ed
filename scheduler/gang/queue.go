package gang

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"gpushare.io/gpushare/scheduler/book"
)

// Defaults of [Options].
const (
	DefaultPatience   = time.Minute
	DefaultRepairTime = time.Minute
)

const (
	// A waiting gang is planned now and then although no room was freed. What it may preempt changes unannounced, and so more often.
	reviewPeriod, preemptPeriod = 5 * time.Minute, 30 * time.Second
	// maxChores bounds the looks at every node that one round makes for work that can wait, as Filter waits for the round.
	maxChores = 2
	// shownGangs is how many of the gangs that do not fit lose their gates, so that node autoscalers see them.
	// kube-scheduler tries such pods again whenever any pod changes, so it must not be all.
	shownGangs = 4
)

// Options configure a [Queue].
type Options struct {
	// Scheduler is our schedulerName. A gang none of whose members names it is left alone.
	Scheduler string
	// Preempt lets a gang evict less important pods.
	Preempt bool
	// Patience is how long a gang that does not fit holds nothing, before it may claim cards as they come free.
	Patience time.Duration
	// RepairTime is how long a gang may hold GPUs while it is short of members.
	RepairTime time.Duration
	// Silent leaves out the notices, each of which looks at every node.
	Silent bool
}

// Actions are the writes and reads that a [Queue] asks for.
type Actions struct {
	// Calls are the pods to ungate, and have kube-scheduler try.
	Calls     []*book.Pod
	Evictions []Eviction
	Notices   []Notice
	// Lookups have one member of each gang whose PodGroup should be read, for [Queue.SetSize].
	Lookups []*book.Pod
}

// Queue decides which gang starts when, and where. The caller holds the book's lock over every call.
type Queue struct {
	book    *book.Book
	options Options

	gangs   map[string]*gang
	changed sets.Set[string]
	// unsettled has the gangs that are not simply running, in the order in which they are served.
	unsettled []*gang
	// claimant is the one gang, if any, for which cards are kept as they come free.
	claimant *gang
	// finished has the controller of each member that has succeeded, by gang. The book knows only live pods.
	finished map[string]map[types.UID]types.UID
	// noticed has the pods that are in no gang and have changed since the last round.
	noticed []types.UID
	// rivals are the pods that wait for a GPU and are in no gang. deferred has the nodes that the last round left to them.
	rivals   sets.Set[types.UID]
	deferred map[*book.Node]bool
	lastSync time.Time
}

// NewQueue returns a queue for the gangs in the book.
func NewQueue(b *book.Book, options Options) *Queue {
	q := &Queue{
		book: b, options: options, gangs: map[string]*gang{}, changed: sets.Set[string]{},
		finished: map[string]map[types.UID]types.UID{}, rivals: sets.Set[types.UID]{},
	}
	for key := range b.Gangs() {
		q.gang(key).inherited = true
		q.touch(key)
	}
	for pod := range b.AllPending() {
		q.notice(pod)
	}
	b.Observe(book.Observer{Pod: q.notice, Vacated: q.vacated})
	return q
}

func (q *Queue) notice(pod *book.Pod) {
	if q.touch(pod.Needs.Gang); pod.Needs.Gang == "" && pod.Object != nil {
		q.noticed = append(q.noticed, pod.UID)
	}
}

func (q *Queue) touch(key string) {
	if key != "" {
		q.changed.Insert(key)
	}
}

func (q *Queue) gang(key string) *gang {
	if q.gangs[key] == nil {
		q.gangs[key] = &gang{key: key}
	}
	return q.gangs[key]
}

// recount brings the gangs whose members have changed up to date, and puts the queue in order.
func (q *Queue) recount() {
	if len(q.changed) == 0 {
		return
	}
	q.unsettled = slices.DeleteFunc(q.unsettled, func(g *gang) bool { return q.changed.Has(g.key) })
	keys := sets.List(q.changed)
	clear(q.changed)
	for _, key := range keys {
		g := q.gang(key)
		if q.count(g); g.marker == nil {
			q.forget(g)
			continue
		}
		at, _ := slices.BinarySearchFunc(q.unsettled, g, servedBefore)
		q.unsettled = slices.Insert(q.unsettled, at, g)
	}
}

func (q *Queue) forget(g *gang) {
	q.abandon(g, errMembersChanged)
	q.keepVacancies(g, 0)
	if q.claimant == g {
		q.dropClaim()
	}
	delete(q.gangs, g.key)
}

// servedBefore puts first the gangs that already hold GPUs, and then goes by priority and age.
func servedBefore(a, b *gang) int {
	return cmp.Or(
		cmp.Compare(min(len(b.holders), 1), min(len(a.holders), 1)),
		cmp.Compare(b.priority, a.priority),
		a.created.Compare(b.created),
		cmp.Compare(a.key, b.key))
}
