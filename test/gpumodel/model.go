// Package gpumodel simulates GPUs, the programs on them and their shims, event by event, so that
// the compute policy can be judged in simulated time. Its constants are fitted to an H100, and its
// own tests hold it to what was measured there. A controller sees only reports, as the real one does.
package gpumodel

import (
	"container/heap"
	"math/rand/v2"
	"time"
)

// Options are the hardware and its faults. The zero value is an H100 under the real policy.
type Options struct {
	Seed uint64
	// Controller takes the place of the real policy.
	Controller Controller
	// NoReadPointer makes cards that never write how far they have read a queue.
	NoReadPointer bool
	// ParallelCalls lets driver calls about one card overlap. The measurements do not settle whether they do.
	ParallelCalls bool
	// SlowPauses makes each pause take this much longer.
	SlowPauses time.Duration
	// FirstRelease makes the shims of release 0.1.0, which containers keep through an upgrade. They answer no probe.
	FirstRelease bool
	// ReportDelay makes each change to a report late by up to this much.
	ReportDelay time.Duration
	// LostRings is the part of the changes that do not wake the controller.
	LostRings float64
}

// Model is one node.
type Model struct {
	options Options
	random  *rand.Rand
	now     time.Duration
	events  events
	cards   map[int]*card
	jobs    []*Job
	agent   agent

	tinyClashes int
}

// New returns a node with no jobs.
func New(options Options) *Model {
	if options.Controller == nil {
		options.Controller = &realPolicy{}
	}
	m := &Model{options: options, random: rand.New(rand.NewPCG(options.Seed, 0)), cards: map[int]*card{}}
	m.agent.model = m
	return m
}

// Run lets time pass.
func (m *Model) Run(d time.Duration) {
	end := m.now + d
	for len(m.events) > 0 && m.events[0].at <= end {
		e := heap.Pop(&m.events).(event)
		m.now = e.at
		e.do()
	}
	m.now = end
}

// KillAgent stops the controller for good, and leaves its orders as they are.
func (m *Model) KillAgent() { m.agent.dead = true }

func (m *Model) card(index int) *card {
	if m.cards[index] == nil {
		m.cards[index] = &card{model: m}
	}
	return m.cards[index]
}

func (m *Model) after(d time.Duration, do func()) {
	heap.Push(&m.events, event{m.now + d, do})
}

func (m *Model) between(low, high time.Duration) time.Duration {
	return low + time.Duration(m.random.Int64N(int64(high-low)+1))
}

// timer is an event that can be put off or called off.
type timer struct{ generation int }

func (t *timer) stop() { t.generation++ }

func (t *timer) set(m *Model, d time.Duration, do func()) {
	t.generation++
	generation := t.generation
	m.after(d, func() {
		if t.generation == generation {
			do()
		}
	})
}

type event struct {
	at time.Duration
	do func()
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at < e[j].at }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}
