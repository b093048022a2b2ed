package placement

import (
	"slices"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
)

// Stock is what a node has left. Every plan that asks "what if?" tries it on a [Stock.Clone].
type Stock struct {
	cards []fit.Card
	free  Host
}

// Clone returns a copy that changes apart from the original.
func (s *Stock) Clone() *Stock { return &Stock{slices.Clone(s.cards), s.free} }

// Cards returns the cards and what is booked on each. The caller must not change them.
func (s *Stock) Cards() []fit.Card { return s.cards }

// Free returns the CPU and memory that no pod has booked.
func (s *Stock) Free() Host { return s.free }

// FreeShare adds up what is free on the cards that take new pods.
func (s *Stock) FreeShare() (free int) {
	for i := range s.cards {
		if s.cards[i].Fault == "" {
			free += max(0, s.cards[i].Free().Share)
		}
	}
	return free
}

// HostFits reports whether there is the CPU and memory for the pod. As in kube-scheduler, what it does not ask for is never short.
func (s *Stock) HostFits(pod *Pod) bool {
	return pod.CPU <= max(s.free.CPU, 0) && pod.Memory <= max(s.free.Memory, 0)
}

// Resolve returns the indexes of the pod's cards. It leaves out those that the node lacks.
func (s *Stock) Resolve(pod *Pod, placement api.Placement) fit.Choice {
	return fit.Resolve(pod.Request, placement, s.cards)
}

// Add books the pod, whether or not it fits.
func (s *Stock) Add(pod *Pod, choice fit.Choice) {
	choice.Book(pod.Request, s.cards)
	s.free = s.free.Minus(pod.Host)
}

// Remove undoes [Stock.Add].
func (s *Stock) Remove(pod *Pod, choice fit.Choice) {
	choice.Release(pod.Request, s.cards)
	s.free = s.free.Plus(pod.Host)
}

// Barring returns a copy in which the cards that match take no pod, as those that have a member of its gang do not.
func (s *Stock) Barring(matches func(card int) bool) *Stock {
	barred := s.Clone()
	for i := range barred.cards {
		if matches(i) {
			barred.cards[i].Fault = ErrGangCard.Error()
		}
	}
	return barred
}

// BestFit returns the fullest cards that have room for the pod, if its CPU and memory fit too. It books nothing.
func (s *Stock) BestFit(pod *Pod) (fit.Choice, bool) {
	if !s.HostFits(pod) {
		return nil, false
	}
	choice, err := fit.Place(pod.Request, s.cards, fit.BestFit)
	return choice, err == nil
}
