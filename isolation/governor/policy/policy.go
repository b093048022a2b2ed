package policy

import (
	"math"
	"slices"
	"time"

	"gpushare.io/gpushare/isolation"
)

// Never is the time of the next step when only a new report can change anything.
const Never = time.Duration(math.MaxInt64)

// Policy is the state of a node's cards. The zero value has no jobs.
type Policy struct {
	cards []*card
	jobs  []*Job
}

// Add starts a job with no work.
func (p *Policy) Add(grant isolation.Grant) *Job {
	job := &Job{Limit: grant.ComputeLimit, weight: 1, critical: grant.LatencyCritical, orders: make([]isolation.Order, len(grant.Cards))}
	for _, granted := range grant.Cards {
		c := p.card(granted.UUID)
		s := newSeat(job, c, granted.Share)
		c.seats = append(c.seats, s)
		job.seats = append(job.seats, s)
	}
	p.jobs = append(p.jobs, job)
	return job
}

// Remove ends a job.
func (p *Policy) Remove(job *Job) {
	p.jobs = slices.DeleteFunc(p.jobs, func(other *Job) bool { return other == job })
	for _, s := range job.seats {
		s.card.remove(s)
	}
}

// Step brings every job's orders up to date with the reports heard so far. It returns when to step
// again, should no report change before then.
func (p *Policy) Step(now time.Duration) (next time.Duration) {
	for _, c := range p.cards {
		c.charge(now)
		c.observe()
		c.divide()
		c.chooseHolder()
	}
	for _, job := range p.jobs {
		job.alignTurns()
	}
	next = Never
	for _, c := range p.cards {
		c.writeOrders()
		next = min(next, c.next)
	}
	return next
}

func (p *Policy) card(uuid string) *card {
	for _, c := range p.cards {
		if c.uuid == uuid {
			return c
		}
	}
	c := &card{uuid: uuid}
	p.cards = append(p.cards, c)
	return c
}

func scale(d time.Duration, factor float64) time.Duration {
	return time.Duration(float64(d) * factor)
}

func clamp(d, low, high time.Duration) time.Duration {
	return min(max(d, low), high)
}

// scatter is between 0 and 1. A time's remainder by a small prime is as good as random.
func scatter(t time.Duration) float64 {
	const prime = 997
	return float64(t%prime) / prime
}
