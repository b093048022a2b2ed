package gangs

import (
	"slices"
	"time"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// firstCome starts jobs whole and in order: none passes one that does not fit.
type firstCome struct {
	*world
	queue []*run
}

func (p *firstCome) submit(r *run) { p.queue = append(p.queue, r) }

func (p *firstCome) schedule() (idle int) {
	for len(p.queue) > 0 && p.fitsWhole(p.queue[0]) {
		for _, pod := range p.queue[0].pods {
			hold := p.book.Booking(pod.UID)
			p.bind(p.queue[0], pod, hold.Node.Name(), hold.Cards)
		}
		p.queue = p.queue[1:]
	}
	if len(p.queue) == 0 {
		return 0
	}
	return p.freeShares()
}

// fitsWhole holds a place for every pod of the job, or for none.
func (p *firstCome) fitsWhole(r *run) bool {
	if p.freeShares() < r.GPUs*api.WholeGPU {
		return false
	}
	for i, pod := range r.pods {
		node, cards, fits := p.book.Cluster.Choose(&pod.Needs, p.nodes)
		if !fits || p.book.Hold(pod, book.Reserved, p.book.Node(node.Name()), cards, time.Minute) != nil {
			for _, held := range r.pods[:i] {
				p.book.Release(held.UID)
			}
			return false
		}
	}
	return true
}

// oneByOne knows nothing of gangs. It binds every pod that fits, oldest first, which is the kindest order:
// kube-scheduler also reorders the pods that it has refused.
type oneByOne struct {
	*world
	// queues has the jobs whose next pod needs that many GPUs, oldest first.
	queues [nodeGPUs + 1][]*run
}

func (p *oneByOne) submit(r *run) {
	gpus := r.pods[r.bound].Needs.Share() / api.WholeGPU
	at, _ := slices.BinarySearchFunc(p.queues[gpus], r, inOrder)
	p.queues[gpus] = slices.Insert(p.queues[gpus], at, r)
}

func (p *oneByOne) schedule() int {
	for most := nodeGPUs; ; {
		oldest := 0
		for gpus, queue := range p.queues[:most+1] {
			if len(queue) > 0 && (oldest == 0 || inOrder(queue[0], p.queues[oldest][0]) < 0) {
				oldest = gpus
			}
		}
		if oldest == 0 {
			return 0
		}
		r := p.queues[oldest][0]
		if !p.bindAlone(r, r.pods[r.bound]) {
			most = oldest - 1
			continue
		}
		if p.queues[oldest] = p.queues[oldest][1:]; r.bound < len(r.pods) {
			p.submit(r)
		}
	}
}

func inOrder(a, b *run) int { return a.index - b.index }
