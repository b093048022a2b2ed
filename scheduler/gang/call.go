package gang

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

// callAgain is how long a call may take to remove a gate.
const callAgain = 5 * time.Second

func (r *round) call(g *gang, pod *book.Pod) {
	if g.calledAt == nil {
		g.calledAt = map[types.UID]time.Time{}
	}
	g.calledAt[pod.UID] = r.now
	r.actions.Calls = append(r.actions.Calls, pod)
}

func (r *round) ungate(g *gang, pods []*book.Pod) {
	for _, pod := range pods {
		if isGated(pod) && r.now.Sub(g.calledAt[pod.UID]) > callAgain {
			r.call(g, pod)
		}
	}
}

// callSpares lets in the members beyond the minimum, which are placed one by one like any pod.
func (r *round) callSpares(g *gang) {
	if g.bound == g.placed {
		g.pause, g.failure, g.avoid, g.allowed = 0, nil, nil, nil
	}
	for _, pod := range g.pending {
		if g.calledAt[pod.UID].IsZero() {
			r.call(g, pod)
		}
	}
	r.ungate(g, g.pending)
}

func isGated(pod *book.Pod) bool  { ours, _ := api.Gates(&pod.Object.Spec); return ours }
func isBarred(pod *book.Pod) bool { _, others := api.Gates(&pod.Object.Spec); return others }
