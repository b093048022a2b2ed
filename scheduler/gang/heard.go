package gang

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"gpushare.io/gpushare/scheduler/book"
)

// Heard records the nodes that kube-scheduler would give the member, at once or if pods were evicted.
// A plan sees no volumes or pod affinity, and would otherwise evict where the member cannot go.
func (q *Queue) Heard(member *book.Pod, nodes []string) {
	g := q.gangs[member.Needs.Gang]
	if g == nil {
		return
	}
	if g.absent.Has(member.UID) {
		if g.absent.Delete(member.UID); len(g.absent) == 0 {
			g.reviewAt = time.Time{}
		}
	}
	rules := member.Rules().Key()
	if rules == "" || g.attempt != nil {
		return
	}
	if g.allowed == nil {
		g.allowed = map[string]sets.Set[string]{}
	}
	if g.allowed[rules] == nil {
		g.allowed[rules] = sets.Set[string]{}
	}
	// The answers add up, since in a large cluster each is a sample. The wait lets the other members' come too.
	known, soon := len(g.allowed[rules]), q.book.Now().Add(book.SchedulerLag)
	if len(g.allowed[rules].Insert(nodes...)) > known && soon.Before(g.reviewAt) {
		g.reviewAt = soon
	}
}

// askForNodes returns the nodes known to suit each member whose rules only kube-scheduler can judge,
// and has it try those of which it has said nothing.
func (r *round) askForNodes(g *gang, members []*book.Pod) nodesByMember {
	only := nodesByMember{}
	for _, pod := range members {
		rules := pod.Rules()
		key := rules.Key()
		if key == "" || followsFellow(pod, rules, members) {
			continue
		}
		if only[pod.UID] = g.allowed[key]; only[pod.UID] == nil {
			only[pod.UID] = sets.Set[string]{}
		}
		if g.calledAt[pod.UID].IsZero() && g.allowed[key] == nil {
			r.call(g, pod)
		}
		r.ungate(g, []*book.Pod{pod})
	}
	return only
}

// followsFellow reports whether the pod must be near another member, so that kube-scheduler has no node for it until that has one.
func followsFellow(pod *book.Pod, rules book.Rules, members []*book.Pod) bool {
	return slices.ContainsFunc(rules.Affinity, func(term corev1.PodAffinityTerm) bool {
		return !book.Selects(term, pod.Object) && slices.ContainsFunc(members, func(fellow *book.Pod) bool { return book.Selects(term, fellow.Object) })
	})
}
