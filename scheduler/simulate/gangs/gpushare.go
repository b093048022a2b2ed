package gangs

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/scheduler/gang"
)

// gpushare plays kube-scheduler's part around the real queue.
type gpushare struct {
	*world
	queue *gang.Queue
	// alone has the waiting jobs that are no gang, oldest first, and runOf the job of each waiting member.
	alone []*run
	runOf map[types.UID]*run
	names []string
}

func newGPUShare(w *world, patience time.Duration) *gpushare {
	p := &gpushare{world: w, runOf: map[types.UID]*run{}}
	p.queue = gang.NewQueue(w.book, gang.Options{Scheduler: schedulerName, Patience: patience, RepairTime: gang.DefaultRepairTime, Silent: true})
	for _, node := range w.nodes {
		p.names = append(p.names, node.Name())
	}
	return p
}

func (p *gpushare) submit(r *run) {
	if r.GPUs == 1 {
		p.alone = append(p.alone, r)
		return
	}
	for _, pod := range r.pods {
		p.runOf[pod.UID] = r
	}
}

func (p *gpushare) schedule() int {
	// kube-scheduler tries plain pods as soon as there is room, and the queue has a round every few milliseconds.
	for p.bindPlainPods(); ; {
		if p.bindGangs(); !p.bindPlainPods() {
			return p.queue.IdleShares()
		}
	}
}

func (p *gpushare) bindGangs() {
	type heldBind struct {
		node    string
		verdict <-chan gang.Verdict
	}
	var binds []heldBind
	for _, pod := range p.queue.Sync().Calls {
		if node, err := p.queue.Confirm(pod, p.names); err == nil {
			binds = append(binds, heldBind{node, p.queue.Commit(pod.UID, node, time.Minute)})
		}
	}
	for _, bind := range binds {
		if verdict := <-bind.verdict; verdict.Err == nil {
			p.bind(p.runOf[verdict.Pod.UID], verdict.Pod, bind.node, verdict.Cards)
			delete(p.runOf, verdict.Pod.UID)
		}
	}
}

func (p *gpushare) bindPlainPods() (bound bool) {
	for len(p.alone) > 0 && p.bindAlone(p.alone[0], p.alone[0].pods[0]) {
		p.alone, bound = p.alone[1:], true
	}
	return bound
}
