package preempt

import (
	"fmt"

	"gpushare.io/gpushare/scheduler/book"
)

// maxKinds bounds a [Memo], which has a plan for each node and kind of pod.
const maxKinds = 16

// Memo shares plans among alike pods, so that each of a large Job's costs a new plan only where the one before it changed a node.
// It does not see time pass, or a victim's gang change on another node: keep it for one round, and confirm its best plan with [On].
type Memo struct {
	Book  *book.Book
	kinds map[string]map[*book.Node]remembered
}

type remembered struct {
	revision int
	plan     Plan
	err      error
}

// For returns [On] for the pod, with no required victims.
func (m *Memo) For(pod *book.Pod) func(*book.Node) (Plan, error) {
	kind := fmt.Sprint(pod.Priority, pod.Needs.Host, pod.Needs.Request, pod.Needs.Gang)
	plans := m.kinds[kind]
	if plans == nil {
		if m.kinds == nil || len(m.kinds) == maxKinds {
			m.kinds = map[string]map[*book.Node]remembered{}
		}
		plans = map[*book.Node]remembered{}
		m.kinds[kind] = plans
	}
	return func(node *book.Node) (Plan, error) {
		r, known := plans[node]
		if revision := m.Book.Revision(node); !known || r.revision != revision {
			r.revision = revision
			r.plan, r.err = On(m.Book, node, pod, nil)
			plans[node] = r
		}
		return r.plan, r.err
	}
}
