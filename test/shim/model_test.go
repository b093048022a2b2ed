package shim_test

import (
	"flag"
	"testing"

	"pgregory.net/rapid"

	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

const modelLimit = 4 * gib

// model is the reference for the books, and takes each step in real processes too.
type model struct {
	tenant    *tenant
	observer  *simdriver.Process
	processes [2]modelProcess
}

type modelProcess struct {
	*simdriver.Process
	context int64
	sizes   []int64
}

func TestBooksMatchAModel(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		must.Succeed(t, flag.Set("rapid.seed", "1"))
	}
	c := newTenant(t, simdriver.New(t, 1), modelLimit)
	observer := c.start()
	rapid.Check(t, func(t *rapid.T) {
		m := &model{tenant: c, observer: observer, processes: [2]modelProcess{{Process: c.start()}, {Process: c.start()}}}
		defer func() {
			for _, p := range m.processes {
				p.Kill()
			}
		}()
		t.Repeat(rapid.StateMachineActions(m))
	})
}

func (m *model) left() int64 {
	left := modelLimit
	for _, p := range m.processes {
		left -= p.context
		for _, size := range p.sizes {
			left -= size
		}
	}
	return left
}

func (m *model) pick(t *rapid.T) *modelProcess {
	return &m.processes[rapid.IntRange(0, 1).Draw(t, "process")]
}

func (m *model) Allocate(t *rapid.T) {
	p, size := m.pick(t), 2*mib*rapid.Int64Range(1, 1024).Draw(t, "pages")
	path := rapid.SampledFrom(paths).Draw(t, "path")
	if path == "context" {
		size = contextSize
	}
	if p.context == 0 && contextSize <= m.left() {
		p.context = contextSize
	}
	want := outOfMemory
	if p.context > 0 && size <= m.left() {
		p.sizes, want = append(p.sizes, size), ok
	}
	p.Do("via " + path)
	if got := p.Do(alloc(size)); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func (m *model) Free(t *rapid.T) {
	if p := m.pick(t); len(p.sizes) > 0 {
		p.Do("free-last")
		p.sizes = p.sizes[:len(p.sizes)-1]
	}
}

func (m *model) MakeCallsThatFail(t *rapid.T) {
	calls := newCaller(m.tenant.t, m.pick(t).Process)
	calls.allocate(calls.device, 2*mib)
	calls.allocate(7, 0)
	calls.free(7)
}

func (m *model) Kill(t *rapid.T) {
	if p := m.pick(t); len(p.sizes) > 1 {
		p.Kill()
		*p = modelProcess{Process: m.tenant.start()}
	}
}

func (m *model) Check(t *rapid.T) {
	if got, want := m.observer.Do("info"), sizes(modelLimit, m.left()); got != want {
		t.Fatalf("the shim says %s, the model %s", got, want)
	}
	if got, want := m.tenant.driver.Usage(m.tenant.t, 0).Memory, modelLimit-m.left(); got != want {
		t.Fatalf("the driver has %d bytes in use, the model %d", got, want)
	}
}
