package mover

import (
	"cmp"
	"slices"
	"time"

	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
)

// scene is a node as it might be. It is a value: a change returns a new one.
type scene struct{ stock *placement.Stock }

// sceneOf is the node once the pods that are leaving have left.
func sceneOf(node *book.Node, now time.Time) scene {
	s := scene{&node.Stock}
	for booking := range node.Bookings() {
		if booking.Leaving(now) {
			s = s.without(booking.Pod, booking.Choice())
		}
	}
	return s
}

// with gives a gang's member its cards to itself, as no other member may join it there.
func (s scene) with(pod *book.Pod, choice fit.Choice) scene {
	stock := s.stock.Barring(func(card int) bool { return pod.Needs.Gang != "" && choice.Has(card) })
	stock.Add(&pod.Needs, choice)
	return scene{stock}
}

func (s scene) without(pod *book.Pod, choice fit.Choice) scene {
	stock := s.stock.Clone()
	stock.Remove(&pod.Needs, choice)
	return scene{stock}
}

// free adds up the shares that are free on the chosen cards.
func (s scene) free(choice fit.Choice) (shares int) {
	for _, index := range slices.Concat(choice...) {
		shares += s.stock.Cards()[index].Free().Share
	}
	return shares
}

// clearing is a node without the pods that must leave for another to have those cards.
type clearing struct {
	scene   scene
	leavers []*book.Booking
	choice  fit.Choice
}

// clearFor takes all the movers away, and lets each stay that can, starting with those on the fullest cards.
func (s scene) clearFor(pod *book.Pod, movers []*book.Booking) (c clearing, ok bool) {
	c.scene = s
	for _, mover := range movers {
		c.scene = c.scene.without(mover.Pod, mover.Choice())
	}
	if c.choice, ok = c.scene.stock.BestFit(&pod.Needs); !ok {
		return clearing{}, false
	}
	slices.SortFunc(movers, func(a, b *book.Booking) int {
		return cmp.Or(cmp.Compare(s.free(a.Choice()), s.free(b.Choice())), cmp.Compare(a.Cards.Encode(), b.Cards.Encode()), largestFirst(a.Pod, b.Pod))
	})
	for _, mover := range movers {
		stays := c.scene.with(mover.Pod, mover.Choice())
		if choice, fits := stays.stock.BestFit(&pod.Needs); fits {
			c.scene, c.choice = stays, choice
		} else {
			c.leavers = append(c.leavers, mover)
		}
	}
	return c, len(c.leavers) > 0
}
