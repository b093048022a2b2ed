package gpumodel

import (
	"slices"
	"strconv"
	"time"

	"gpushare.io/gpushare/isolation"
)

// Spec describes a container.
type Spec struct {
	Share, Limit    int
	LatencyCritical bool
	// Weight is its weight for spare time within Group, if not 1.
	Group   string
	Weight  float64
	Program Program
	// Cards are the cards that it runs on, if not card 0. On several, it has one rank on each.
	Cards []int
	// Processes is how many copies of the program it runs on its one card, if not 1.
	Processes int
	// Lie changes what its processes report.
	Lie func(*isolation.CardReport)
}

// Job is a running container.
type Job struct {
	Spec
	model     *Model
	processes []*process

	orders       []isolation.Order
	ordered      time.Duration
	rang         bool
	idle         bool
	stoppedUntil time.Duration

	latencies    []time.Duration
	longestPause time.Duration
	inDriver     time.Duration
}

// Add starts a container, whose program begins within a millisecond.
func (m *Model) Add(spec Spec) *Job {
	if spec.Cards == nil {
		spec.Cards = []int{0}
	}
	job := &Job{Spec: spec, model: m, orders: make([]isolation.Order, len(spec.Cards)), rang: true}
	for i, index := range spec.Cards {
		for range max(spec.Processes, 1) {
			job.spawn(i, m.card(index))
		}
	}
	if len(spec.Cards) > 1 {
		for _, p := range job.processes {
			p.ranks = job.processes
		}
	}
	m.jobs = append(m.jobs, job)
	return job
}

func (j *Job) spawn(granted int, c *card) {
	p := &process{job: j}
	p.context = &context{card: c, slice: defaultSlice, drained: p.drained}
	c.contexts = append(c.contexts, p.context)
	j.processes = append(j.processes, p)
	p.shim = shim{process: p, card: granted, lastWork: -time.Hour, report: isolation.Report{Process: len(j.processes)}}
	p.shim.state().Contexts = 1
	p.shim.answer()
	p.shim.sleep(j.model.between(0, isolation.SlowLook))
	j.model.after(j.model.between(0, time.Millisecond), p.beginStep)
}

// SetLimit changes the cap.
func (j *Job) SetLimit(percent int) {
	j.Limit = percent
	j.model.agent.ring(j)
}

// Finish has the program launch no further step.
func (j *Job) Finish() { j.idle = true }

// StopShims keeps its shims from running for a while, as a CPU limit does. Its kernels run on.
func (j *Job) StopShims(d time.Duration) { j.stoppedUntil = j.model.now + d }

// Grant is the container's grant.
func (j *Job) Grant() isolation.Grant {
	grant := isolation.Grant{ComputeLimit: j.Limit, LatencyCritical: j.LatencyCritical}
	for _, index := range j.Cards {
		grant.Cards = append(grant.Cards, isolation.CardGrant{UUID: strconv.Itoa(index), Share: j.Share})
	}
	return grant
}

// Reports is all that a controller may know of what the job is doing.
func (j *Job) Reports() []isolation.Report {
	reports := make([]isolation.Report, len(j.processes))
	for i, p := range j.processes {
		reports[i] = p.shim.published
	}
	return reports
}

// Order gives orders, one for each card.
func (j *Job) Order(orders ...isolation.Order) {
	urgent := !slices.EqualFunc(orders, j.orders, func(a, b isolation.Order) bool { return !a.Urgent(b) })
	copy(j.orders, orders)
	j.ordered = j.model.now
	for _, p := range j.processes {
		if urgent {
			p.shim.wake()
		}
	}
}
