package extender

import (
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"gpushare.io/gpushare/scheduler/book"
)

// awaitsGang reports whether the pod is placed with its gang, which also waits and preempts for it.
func (e *Extender) awaitsGang(pod *book.Pod) bool { return e.Gangs != nil && e.Gangs.Governs(pod) }

func (e *Extender) filterMember(pod *book.Pod, offered []string) *extenderv1.ExtenderFilterResult {
	delete(e.waiters, pod.UID)
	node, err := e.Gangs.Confirm(pod, offered)
	if err != nil {
		return refuseAll(offered, "cannot take the pod yet: "+err.Error())
	}
	return &extenderv1.ExtenderFilterResult{NodeNames: &[]string{node}}
}

// chooseOverClaim is [Extender.choose] for a pod that may outrank the gang for which cards are kept.
func (e *Extender) chooseOverClaim(pod *book.Pod, hold *book.Booking, offered []string) (c choice) {
	fits := func() bool {
		hold.Without(func() { c = e.choose(pod, offered) })
		return c.node != nil
	}
	if !fits() && e.Gangs != nil {
		e.Gangs.Yield(pod, fits)
	}
	return c
}
