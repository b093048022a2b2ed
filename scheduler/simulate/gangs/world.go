package gangs

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
	"gpushare.io/gpushare/scheduler/simulate/report"
)

const (
	// nodeGPUs is how many GPUs each node has.
	nodeGPUs = 8
	// tick is how often a policy with waiting jobs is asked again while nothing happens.
	tick          = time.Minute
	schedulerName = "simulated"
)

// policy decides when the pods of jobs get their GPUs.
type policy interface {
	submit(*run)
	// schedule binds what it can, and returns the shares that it then keeps idle.
	schedule() (idle int)
}

// run is a job in one simulation.
type run struct {
	Job
	index   int
	pods    []*book.Pod
	bound   int
	started time.Time
}

func (r *run) end() time.Time { return r.started.Add(r.Duration) }

// world plays the API server and the kubelets around a book.
type world struct {
	now   time.Time
	book  *book.Book
	nodes []*placement.Node
	runs  []*run
	// running has the soonest to end last.
	running []*run
	waiting int
	// held is the shares of the bound pods of jobs that cannot start yet, and idle the GPU hours that nobody could use.
	held int
	idle float64
}

func newWorld(e *Experiment) *world {
	w := &world{now: e.Jobs[0].Submitted}
	w.book = book.New(placement.Packing, func() time.Time { return w.now })
	for i := range e.Nodes {
		spec := book.NodeSpec{Name: fmt.Sprintf("node-%04d", i), Inventory: api.Inventory{Ready: true}}
		for card := range nodeGPUs {
			spec.Inventory.Cards = append(spec.Inventory.Cards, api.Card{UUID: fmt.Sprint("GPU-", card), Model: "GPU", Memory: 16 << 30})
		}
		w.book.SetNode(spec)
		w.nodes = append(w.nodes, w.book.Node(spec.Name).Node)
	}
	return w
}

// play runs until every job has started, or none that waits ever will.
func (w *world) play(ctx context.Context, e *Experiment, p policy, progress *report.Progress, part float64) error {
	for jobs := e.Jobs; ctx.Err() == nil; {
		for len(w.running) > 0 && !w.running[len(w.running)-1].end().After(w.now) {
			w.finish()
		}
		for ; len(jobs) > 0 && !jobs[0].Submitted.After(w.now); jobs = jobs[1:] {
			p.submit(w.newRun(jobs[0], e.MemberGPUs))
			progress.Add(part / float64(len(e.Jobs)))
		}
		idle := p.schedule() + w.held
		if len(jobs) == 0 && (w.waiting == 0 || len(w.running) == 0) {
			return nil
		}
		next := w.next(jobs)
		w.idle += float64(idle) / api.WholeGPU * next.Sub(w.now).Hours()
		w.now = next
	}
	return ctx.Err()
}

func (w *world) next(jobs []Job) time.Time {
	var times []time.Time
	if len(jobs) > 0 {
		times = append(times, jobs[0].Submitted)
	}
	if len(w.running) > 0 {
		times = append(times, w.running[len(w.running)-1].end())
	}
	if w.waiting > 0 {
		times = append(times, w.now.Add(tick))
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// newRun makes the job's pods. A job with one GPU is a plain pod, and any other a gang.
func (w *world) newRun(job Job, memberGPUs int) *run {
	r, name := &run{Job: job, index: len(w.runs)}, fmt.Sprintf("job-%07d", len(w.runs))
	size, object := (job.GPUs+memberGPUs-1)/memberGPUs, &corev1.Pod{}
	for i := range size {
		pod := &book.Pod{Name: fmt.Sprint(name, "-", i), Created: job.Submitted, Scheduler: schedulerName, Object: object}
		pod.UID = types.UID(pod.Name)
		pod.Needs.Request.Containers = []api.ContainerRequest{{Name: "main", GPUs: min(memberGPUs, job.GPUs-i*memberGPUs), Share: api.WholeGPU}}
		if job.GPUs > 1 {
			pod.Gang, pod.Needs.Gang = api.Gang{Name: name, Size: size}, book.GangKey(pod.Namespace, name)
		}
		r.pods = append(r.pods, pod)
		w.book.SetPod(pod)
	}
	w.runs = append(w.runs, r)
	w.waiting++
	return r
}

// bind starts the job when its last pod has a node.
func (w *world) bind(r *run, pod *book.Pod, node string, cards api.Placement) {
	bound := *pod
	bound.Node, bound.Cards, bound.BoundAt, bound.Object = node, cards, w.now, nil
	w.book.SetPod(&bound)
	w.held += pod.Needs.Share()
	if r.bound++; r.bound < len(r.pods) {
		return
	}
	r.started = w.now
	w.held -= r.GPUs * api.WholeGPU
	w.waiting--
	at, _ := slices.BinarySearchFunc(w.running, r, func(a, b *run) int { return b.end().Compare(a.end()) })
	w.running = slices.Insert(w.running, at, r)
}

// bindAlone gives one pod the place that the placement policy chooses, if there is any.
func (w *world) bindAlone(r *run, pod *book.Pod) bool {
	node, cards, fits := w.book.Cluster.Choose(&pod.Needs, w.nodes)
	if fits {
		w.bind(r, pod, node.Name(), cards)
	}
	return fits
}

func (w *world) finish() {
	r := w.running[len(w.running)-1]
	w.running = w.running[:len(w.running)-1]
	for _, pod := range r.pods {
		w.book.RemovePod(pod)
	}
	r.pods = nil
}

func (w *world) freeShares() (free int) {
	for _, node := range w.nodes {
		free += node.FreeShare()
	}
	return free
}
