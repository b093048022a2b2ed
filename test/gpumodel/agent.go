package gpumodel

import (
	"time"

	"gpushare.io/gpushare/isolation/governor/policy"
)

// Controller gives jobs their orders.
type Controller interface {
	// Step is called when a report changes, and at the time that it last returned.
	Step(now time.Duration, jobs []*Job) (next time.Duration)
}

// agent calls the controller as late as the real loop would.
type agent struct {
	model *Model
	timer timer
	woken bool
	dead  bool
	steps int
}

func (a *agent) ring(job *Job) {
	job.rang = true
	if !a.woken {
		a.woken = true
		a.timer.set(a.model, a.model.between(minWakeTime, maxWakeTime), a.step)
	}
}

func (a *agent) step() {
	if a.dead {
		return
	}
	m := a.model
	a.woken = false
	a.steps++
	if next := m.options.Controller.Step(m.now, m.jobs); next == policy.Never {
		a.timer.stop()
	} else {
		a.timer.set(m, next-m.now+m.between(minWakeTime, maxWakeTime), a.step)
	}
}

// realPolicy drives the policy as the governor does.
type realPolicy struct {
	policy policy.Policy
	jobs   []*policy.Job
}

func (r *realPolicy) Step(now time.Duration, jobs []*Job) time.Duration {
	for _, job := range jobs[len(r.jobs):] {
		added := r.policy.Add(job.Grant())
		if job.Weight != 0 {
			if err := added.SetWeight(job.Group, job.Weight); err != nil {
				panic(err)
			}
		}
		r.jobs = append(r.jobs, added)
	}
	for i, job := range jobs {
		if job.rang || r.jobs[i].MustBeHeard(now) {
			r.jobs[i].Hear(now, job.Reports())
			r.jobs[i].Limit, job.rang = job.Limit, false
		}
	}
	next := r.policy.Step(now)
	for i, job := range jobs {
		if orders, due := r.jobs[i].Orders(); due {
			job.Order(orders...)
		}
	}
	return next
}

// usage is what the metrics would say of a job's first card.
func (m *Model) usage(job int) policy.Usage {
	if r, ok := m.options.Controller.(*realPolicy); ok && job < len(r.jobs) && !m.agent.dead {
		return r.jobs[job].Usage(m.now)[0]
	}
	return policy.Usage{}
}
