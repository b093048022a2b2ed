package preempt

import (
	"slices"

	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
)

// amount is shares and GPU memory, or CPU and host memory.
type amount [2]int64

func amountOf(load fit.Load) amount { return amount{int64(load.Share), load.Memory} }

func (a amount) positive() bool { return a[0] > 0 || a[1] > 0 }

func (a amount) minus(b amount) amount { return amount{a[0] - b[0], a[1] - b[1]} }

// partOf says how much of a shortfall a makes up. What goes beyond it counts for nothing.
func (a amount) partOf(short amount) float64 {
	var part float64
	for i := range short {
		if short[i] > 0 {
			part += float64(min(a[i], short[i])) / float64(short[i])
		}
	}
	return part
}

// cover adds victims until they make up the shortfall: each time the one that helps most for each pod
// that it ends, and of equals the least important.
func cover(pool, victims []*tenant, short amount, size func(*tenant) amount) ([]*tenant, bool) {
	victims = slices.Clone(victims)
	for _, victim := range victims {
		short = short.minus(size(victim))
	}
	for short.positive() {
		var best *tenant
		var most float64
		for _, t := range pool {
			if part := size(t).partOf(short) / float64(t.ends); part > most && !slices.Contains(victims, t) && withinBudgets(victims, t) {
				best, most = t, part
			}
		}
		if best == nil {
			return nil, false
		}
		victims, short = append(victims, best), short.minus(size(best))
	}
	return victims, true
}

// withinBudgets reports whether next may be evicted together with the victims.
func withinBudgets(victims []*tenant, next *tenant) bool {
	return !next.barred && !slices.ContainsFunc(next.budgets, func(budget *book.Budget) bool {
		left := budget.Allowed
		for _, victim := range victims {
			if slices.Contains(victim.budgets, budget) {
				left--
			}
		}
		return left <= 0
	})
}
