// Package fit decides whether, and on which cards, a pod fits one node.
// The scheduler, the node's own book and `gpushare run` all count with it, so they cannot disagree.
package fit

import (
	"slices"

	"gpushare.io/gpushare/api"
)

// Load is an amount of one card.
type Load struct {
	Share  int
	Memory int64
}

// Plus returns l + other.
func (l Load) Plus(other Load) Load { return Load{l.Share + other.Share, l.Memory + other.Memory} }

// Minus returns l - other.
func (l Load) Minus(other Load) Load { return Load{l.Share - other.Share, l.Memory - other.Memory} }

// Within reports whether room can hold l.
func (l Load) Within(room Load) bool { return l.Share <= room.Share && l.Memory <= room.Memory }

func (l Load) atLeast(other Load) Load {
	return Load{max(l.Share, other.Share), max(l.Memory, other.Memory)}
}

// Card is a GPU with what is booked on it.
type Card struct {
	api.Card
	Booked Load
}

// Empty returns the cards with nothing booked.
func Empty(inventory []api.Card) []Card {
	cards := make([]Card, len(inventory))
	for i, card := range inventory {
		cards[i].Card = card
	}
	return cards
}

// Free returns what is not booked.
func (c *Card) Free() Load { return Load{api.WholeGPU, c.Memory}.Minus(c.Booked) }

// Need returns what the container takes of this card.
func (c *Card) Need(container api.ContainerRequest) Load {
	return Load{container.Share, container.MemoryOn(c.Memory)}
}

// Choice gives, for each of a request's containers, the indexes of its cards.
type Choice [][]int

// Resolve turns a placement into a choice. It leaves out cards that the node does not have, and repeats;
// [Check] refuses what is then incomplete.
func Resolve(request api.Request, placement api.Placement, cards []Card) Choice {
	choice := make(Choice, len(request.Containers))
	for i, container := range request.Containers {
		for _, uuid := range placement[container.Name] {
			index := slices.IndexFunc(cards, func(c Card) bool { return c.UUID == uuid })
			if index >= 0 && !slices.Contains(choice[i], index) {
				choice[i] = append(choice[i], index)
			}
		}
	}
	return choice
}

// Placement names the chosen cards by UUID.
func (c Choice) Placement(request api.Request, cards []Card) api.Placement {
	placement := make(api.Placement, len(c))
	for i, container := range request.Containers {
		for _, index := range c[i] {
			placement[container.Name] = append(placement[container.Name], cards[index].UUID)
		}
	}
	return placement
}

// Has reports whether any container has the card at that index.
func (c Choice) Has(index int) bool {
	return slices.ContainsFunc(c, func(cards []int) bool { return slices.Contains(cards, index) })
}

// Load returns what the pod books on one card: the larger of (an init container and the sidecars
// before it) and (its containers and sidecars).
func (c Choice) Load(request api.Request, cards []Card, index int) Load {
	var lasting, peak Load
	for i := range request.Containers {
		if !slices.Contains(c[i], index) {
			continue
		}
		container := request.Containers[i]
		running := lasting.Plus(cards[index].Need(container))
		peak = peak.atLeast(running)
		if container.Lifetime != api.Init {
			lasting = running
		}
	}
	return peak
}

// Book adds the pod to the cards, whether or not it fits.
func (c Choice) Book(request api.Request, cards []Card) {
	for i := range cards {
		cards[i].Booked = cards[i].Booked.Plus(c.Load(request, cards, i))
	}
}

// Release undoes [Choice.Book].
func (c Choice) Release(request api.Request, cards []Card) {
	for i := range cards {
		cards[i].Booked = cards[i].Booked.Minus(c.Load(request, cards, i))
	}
}
