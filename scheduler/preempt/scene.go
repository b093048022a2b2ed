package preempt

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
)

// scene is a copy of a node as it will be once the pods that are leaving have left.
type scene struct {
	pod   *book.Pod
	stock *placement.Stock
	// tenants are the pods that may be evicted, least important first.
	tenants []*tenant
	// staying are the pods that may not.
	staying []types.UID
}

type tenant struct {
	pod     *book.Pod
	choice  fit.Choice
	budgets []*book.Budget
	// ends counts the pods that go if it does, which are its whole gang, and freesGPUs the cards that they have on this node.
	ends, freesGPUs int
	// barred says that a budget does not let that many go.
	barred bool
}

func newScene(b *book.Book, node *book.Node, pod *book.Pod) *scene {
	s := &scene{pod: pod, stock: node.Clone()}
	now := b.Now()
	for booking := range node.Bookings() {
		other := booking.Pod
		t := &tenant{pod: other, choice: booking.Choice()}
		switch {
		case other.UID == pod.UID || booking.Leaving(now):
			s.stock.Remove(&other.Needs, t.choice)
		case pod.Needs.Gang != "" && other.Needs.Gang == pod.Needs.Gang:
			s.staying = append(s.staying, other.UID)
			s.stock = s.stock.Barring(t.choice.Has)
		case booking.State == book.Promised && other.Priority < pod.Priority:
			// A promise to a less important pod yields: that pod then looks for room again.
			s.stock.Remove(&other.Needs, t.choice)
		case Evictable(b, booking, pod.Priority):
			t.weigh(b, booking)
			s.tenants = append(s.tenants, t)
		default:
			s.staying = append(s.staying, other.UID)
		}
	}
	slices.SortFunc(s.tenants, func(a, b *tenant) int {
		return cmp.Or(cmp.Compare(a.pod.Priority, b.pod.Priority), cmp.Compare(a.ends, b.ends), b.pod.Created.Compare(a.pod.Created), cmp.Compare(a.pod.UID, b.pod.UID))
	})
	return s
}

func (t *tenant) weigh(b *book.Book, booking *book.Booking) {
	var pods []*book.Pod
	for _, fellow := range b.Fellows(booking) {
		if pods = append(pods, fellow.Pod); fellow.Node == booking.Node {
			t.freesGPUs += gpus(fellow.Pod)
		}
	}
	t.budgets, t.ends, t.barred = b.Budgets(t.pod), len(pods), Overdrawn(b, pods) != nil
}

// without returns what the node has once the victims have left too.
func (s *scene) without(victims []*tenant) *placement.Stock {
	stock := s.stock.Clone()
	for _, victim := range victims {
		stock.Remove(&victim.pod.Needs, victim.choice)
	}
	return stock
}

func (s *scene) fitsWithout(victims []*tenant) bool {
	_, fits := s.without(victims).BestFit(&s.pod.Needs)
	return fits
}
