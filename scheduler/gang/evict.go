package gang

import "gpushare.io/gpushare/scheduler/book"

// Eviction asks that pods be ended.
type Eviction struct {
	Pods            []*book.Pod
	Reason, Message string
}

// The reasons of an [Eviction].
const (
	ReasonPreempted  = "Preempted"
	ReasonRolledBack = "GangRolledBack"
)

// evict counts the pods as leaving at once, so that none of a gang's is seen to be lost and in need of replacing.
func (r *round) evict(eviction Eviction) {
	r.book.MarkEvicted(eviction.Pods...)
	r.touchGangsOf(eviction.Pods)
	r.actions.Evictions = append(r.actions.Evictions, eviction)
}

// Spared records that the pods of an [Eviction] were not evicted after all.
func (q *Queue) Spared(pods []*book.Pod) {
	q.book.Spare(pods...)
	q.touchGangsOf(pods)
}

func (q *Queue) touchGangsOf(pods []*book.Pod) {
	for _, pod := range pods {
		q.touch(pod.Needs.Gang)
	}
}
