package preempt

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
)

// choose raises the priority that victims may have one step at a time, and stops at the first that makes room.
func (s *scene) choose(required []types.UID) ([]*tenant, error) {
	var victims []*tenant
	for _, uid := range required {
		i := slices.IndexFunc(s.tenants, func(t *tenant) bool { return t.pod.UID == uid })
		if i < 0 {
			if slices.Contains(s.staying, uid) {
				return nil, ErrNoRoom
			}
			continue // It has gone, or is leaving.
		}
		if !withinBudgets(victims, s.tenants[i]) {
			return nil, ErrBudget
		}
		victims = append(victims, s.tenants[i])
	}
	if s.fitsWithout(victims) {
		return victims, nil
	}
	if len(s.tenants) == 0 || !s.fitsWithout(s.tenants) {
		return nil, ErrNoRoom
	}
	for end := 1; end <= len(s.tenants); end++ {
		if end < len(s.tenants) && s.tenants[end].pod.Priority == s.tenants[end-1].pod.Priority {
			continue
		}
		if chosen, ok := s.chooseFrom(s.tenants[:end], victims); ok {
			return s.reprieve(chosen, len(victims)), nil
		}
	}
	return nil, ErrBudget
}

// chooseFrom adds victims from the pool: first on the cards that need the fewest, then for CPU and memory.
func (s *scene) chooseFrom(pool, victims []*tenant) ([]*tenant, bool) {
	emptied := slices.Clone(s.without(pool).Cards())
	for i := range emptied {
		emptied[i].Links = nil // Sparing a pod matters more than the best-linked set.
	}
	request := s.pod.Needs.Request
	choice, err := fit.Place(request, emptied, func(index int, card *fit.Card, added fit.Load) float64 {
		own := card.Booked.Minus(emptied[index].Booked).Plus(added)
		chosen, ok := s.clearCard(pool, victims, index, own)
		if !ok {
			return math.Inf(1)
		}
		return s.harm(chosen)
	})
	if err != nil {
		return nil, false
	}
	for index := range emptied {
		if load := choice.Load(request, emptied, index); load.Share > 0 {
			var ok bool
			if victims, ok = s.clearCard(pool, victims, index, load); !ok {
				return nil, false
			}
		}
	}
	return cover(pool, victims, s.hostShortfall(), func(t *tenant) amount { return amount{t.pod.Needs.CPU, t.pod.Needs.Memory} })
}

func (s *scene) clearCard(pool, victims []*tenant, index int, need fit.Load) ([]*tenant, bool) {
	cards := s.stock.Cards()
	return cover(pool, victims, amountOf(need.Minus(cards[index].Free())), func(t *tenant) amount {
		return amountOf(t.choice.Load(t.pod.Needs.Request, cards, index))
	})
}

// hostShortfall ignores what the pod does not ask for, as kube-scheduler does.
func (s *scene) hostShortfall() (short amount) {
	needs, free := s.pod.Needs.Host, s.stock.Free()
	if needs.CPU > 0 {
		short[0] = needs.CPU - free.CPU
	}
	if needs.Memory > 0 {
		short[1] = needs.Memory - free.Memory
	}
	return short
}

// harm is one card's part of the victims. A victim on several cards frees them all, so it is shared out
// over as many as the pod can use. Among equals, the less important victims win.
func (s *scene) harm(victims []*tenant) float64 {
	const tieBreak = 1e-6
	var harm float64
	for _, victim := range victims {
		harm += float64(victim.ends)/float64(min(victim.freesGPUs, gpus(s.pod))) + tieBreak*float64(slices.Index(s.tenants, victim))
	}
	return harm
}

// gpus counts a pod that needs no card as needing one.
func gpus(pod *book.Pod) int { return max(1, pod.Needs.Request.MostGPUs()) }

// reprieve spares each victim after the first required ones that the others have made needless, most important first.
func (s *scene) reprieve(victims []*tenant, required int) []*tenant {
	for _, t := range slices.Backward(s.tenants) {
		if i := slices.Index(victims, t); i >= required {
			if rest := slices.Delete(slices.Clone(victims), i, i+1); s.fitsWithout(rest) {
				victims = rest
			}
		}
	}
	return victims
}
