package gang

import (
	"maps"
	"slices"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
)

// outlook says whether a plan may count on a booking's place, and at what cost. Zero is for a place that is as good as free.
type outlook func(*book.Booking) (available bool, cost float64)

// freeing is the outlook in which the bookings that match are gone at no cost.
func freeing(matches func(*book.Booking) bool) outlook {
	return func(b *book.Booking) (bool, float64) { return matches(b), 0 }
}

func nobody(*book.Booking) bool { return false }

// room is a copy of a node on which a plan can be tried.
type room struct {
	node     *book.Node
	stock    *placement.Stock
	extended book.Extended
	// exclusive has the [book.Pod.Exclusive] names of every pod here.
	exclusive []string

	// taken marks the cards that have a member of the gang, and home a node that has one or is meant to.
	taken []bool
	home  bool
	// places are those that the plan has made here.
	places []place

	// tenants are the bookings that are counted as gone at a cost, which is spread over their cards and their CPU and memory.
	tenants    []*book.Booking
	tenancy    []tenancy
	tenantHost placement.Host
}

type tenancy struct {
	load fit.Load
	cost float64
}

// place is where a plan puts one member.
type place struct {
	pod    *book.Pod
	room   *room
	choice fit.Choice
}

func (p place) cards() api.Placement {
	return p.choice.Placement(p.pod.Needs.Request, p.room.node.Cards())
}

func newRoom(node *book.Node, gang string, view outlook) *room {
	spec, _ := node.Spec()
	r := &room{node: node, stock: node.Clone(), extended: maps.Clone(spec.Extended)}
	r.taken, r.tenancy = make([]bool, len(node.Cards())), make([]tenancy, len(node.Cards()))
	for booking := range node.Bookings() {
		r.bookExtras(booking.Pod)
		switch available, cost := view(booking); {
		case available:
			r.release(booking.Pod, booking.Choice())
			if cost > 0 {
				r.addTenant(booking, cost)
			}
		case booking.Pod.Needs.Gang == gang && gang != "":
			r.take(booking.Choice())
		}
	}
	return r
}

func (r *room) addTenant(booking *book.Booking, cost float64) {
	if r.tenants == nil {
		r.tenants = make([]*book.Booking, 0, len(r.tenancy))
	}
	choice := booking.Choice()
	r.tenants = append(r.tenants, booking)
	r.tenantHost = r.tenantHost.Plus(booking.Pod.Needs.Host)
	for i := range r.tenancy {
		if choice.Has(i) {
			load := choice.Load(booking.Pod.Needs.Request, r.stock.Cards(), i)
			r.tenancy[i] = tenancy{r.tenancy[i].load.Plus(load), r.tenancy[i].cost + cost}
		}
	}
}

func (r *room) book(pod *book.Pod, choice fit.Choice) {
	r.stock.Add(&pod.Needs, choice)
	r.bookExtras(pod)
}

func (r *room) release(pod *book.Pod, choice fit.Choice) {
	r.stock.Remove(&pod.Needs, choice)
	r.addExtended(pod, 1)
	for _, name := range pod.Exclusive {
		i := slices.Index(r.exclusive, name)
		r.exclusive = slices.Delete(r.exclusive, i, i+1)
	}
}

func (r *room) bookExtras(pod *book.Pod) {
	r.addExtended(pod, -1)
	r.exclusive = append(r.exclusive, pod.Exclusive...)
}

func (r *room) addExtended(pod *book.Pod, times int64) {
	for name, amount := range pod.Extended {
		if _, offered := r.extended[name]; offered {
			r.extended[name] += times * amount
		}
	}
}

func (r *room) take(choice fit.Choice) {
	r.home = true
	for _, index := range slices.Concat(choice...) {
		r.taken[index] = true
	}
}

// hosts returns for how many such pods, up to most, the node has everything but cards, with that much CPU and memory set aside.
func (r *room) hosts(pod *book.Pod, aside placement.Host, most int) int {
	limit := func(have, need int64) {
		if need > 0 {
			most = int(min(int64(most), max(have, 0)/need))
		}
	}
	free := r.stock.Free().Minus(aside)
	limit(free.CPU, pod.Needs.CPU)
	limit(free.Memory, pod.Needs.Memory)
	for name, amount := range pod.Extended {
		limit(r.extended[name], amount)
	}
	for _, name := range pod.Exclusive {
		if most = min(most, 1); slices.Contains(r.exclusive, name) {
			return 0
		}
	}
	return most
}

// canHost reports whether the node has everything but cards for the pod.
func (r *room) canHost(pod *book.Pod) bool { return r.hosts(pod, placement.Host{}, 1) == 1 }

// fits reports whether the pod, which the room does not count, has room on those cards.
func (r *room) fits(pod *book.Pod, choice fit.Choice) bool {
	return r.canHost(pod) && fit.Check(pod.Needs.Request, choice, r.stock.Cards()) == nil
}

// overbooked reports whether a place of the plan lacks something.
func (r *room) overbooked() bool {
	return slices.ContainsFunc(r.places, func(p place) bool {
		r.release(p.pod, p.choice)
		defer r.book(p.pod, p.choice)
		return !r.fits(p.pod, p.choice)
	})
}

// usable reports whether the hold's pod would fit its place, were those bookings gone.
func usable(hold *book.Booking, gone func(*book.Booking) bool) bool {
	r, choice := newRoom(hold.Node, hold.Pod.Needs.Gang, freeing(func(b *book.Booking) bool { return b == hold || gone(b) })), hold.Choice()
	return hold.Node.Closed(hold.Pod) == nil && r.fits(hold.Pod, choice) &&
		!slices.ContainsFunc(slices.Concat(choice...), func(index int) bool { return r.taken[index] })
}

// sharesFreed returns what the node would gain were those bookings gone.
func sharesFreed(node *book.Node, gone func(*book.Booking) bool) int {
	return newRoom(node, "", freeing(gone)).stock.FreeShare() - node.FreeShare()
}
