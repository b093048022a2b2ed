package book

import (
	"cmp"
	"strings"
)

// OldestFirst orders pods by age.
func OldestFirst(a, b *Pod) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
}

// QueueOrder orders pods as kube-scheduler serves them: by priority, and then by age.
func QueueOrder(a, b *Pod) int { return cmp.Or(cmp.Compare(b.Priority, a.Priority), OldestFirst(a, b)) }

// ByName orders nodes, so that the same cluster gives the same plan.
func ByName(a, b *Node) int { return strings.Compare(a.Name(), b.Name()) }
