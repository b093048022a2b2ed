package gpumodel

import "time"

// Program is a loop: launch some kernels, wait for them, think.
type Program struct {
	Kernels int
	Kernel  time.Duration
	// Uneven makes each kernel last anything up to twice Kernel.
	Uneven bool
	// Launch is the CPU time between launches.
	Launch time.Duration
	// Finish is the CPU time that a step takes after its kernels, and Think the time between steps.
	Finish, Think time.Duration
	// Requests makes the thinking exponentially distributed, as between a server's requests.
	Requests bool
}

// The programs that were measured on hardware, as the model has them.
var (
	// Matmul is large matrix products, queued deep.
	Matmul = Program{Kernels: 200, Kernel: 1400 * time.Microsecond}
	// Graphs is replays of a CUDA graph, each one entry in the queue.
	Graphs = Program{Kernels: 50, Kernel: 4 * time.Millisecond}
	// Training is an eager training loop: many small kernels, and a wait for the loss at each step.
	Training = Program{Kernels: 200, Kernel: 250 * time.Microsecond, Uneven: true, Launch: 150 * time.Microsecond, Think: 300 * time.Microsecond}
	// Sync1ms and Sync10ms synchronise after that much work.
	Sync1ms  = Program{Kernels: 1, Kernel: time.Millisecond}
	Sync10ms = Program{Kernels: 10, Kernel: time.Millisecond}
	// LongKernels is single kernels of 100 ms, which queue pointers do not show.
	LongKernels = Program{Kernels: 1, Kernel: 100 * time.Millisecond}
	// HalfIdle works for 20 ms and sleeps for 20.
	HalfIdle = Program{Kernels: 40, Kernel: 500 * time.Microsecond, Think: 20 * time.Millisecond}
	// Inference keeps the GPU 14% busy with requests that take 4.14 ms alone. The split between GPU and
	// CPU is fitted: with over 3.9 ms on the GPU, a request would need a third time slice beside a trainer.
	Inference = Program{Kernels: 19, Kernel: 200 * time.Microsecond, Finish: 340 * time.Microsecond, Think: 23 * time.Millisecond, Requests: true}
	// GraphInference is the same with each request as one entry in the queue, which the pointers do not show.
	GraphInference = Program{Kernels: 1, Kernel: 3800 * time.Microsecond, Finish: Inference.Finish, Think: Inference.Think, Requests: true}
)

// syncTime is how long a CPU takes to see that its kernels are done.
const syncTime = 10 * time.Microsecond

// process runs a program on one card.
type process struct {
	job     *Job
	context *context
	shim    shim
	// ranks, if any, are the processes that must all finish a step before any begins the next.
	ranks     []*process
	toLaunch  int
	stepBegan time.Duration
	atBarrier bool
}

func (p *process) beginStep() {
	if !p.job.idle {
		p.toLaunch, p.stepBegan = p.job.Program.Kernels, p.job.model.now
		p.launch()
	}
}

func (p *process) launch() {
	m, program := p.job.model, p.job.Program
	for p.toLaunch > 0 {
		k := kernel{left: program.Kernel}
		if program.Uneven {
			k.left = m.between(time.Microsecond, 2*program.Kernel)
		}
		p.toLaunch--
		p.context.launch(k)
		if program.Launch > 0 && p.toLaunch > 0 {
			m.after(program.Launch, p.launch)
			return
		}
	}
}

func (p *process) drained() {
	switch {
	case p.toLaunch > 0:
	case p.ranks != nil && !p.atBarrier:
		p.meetRanks()
	default:
		p.atBarrier = false
		p.endStep()
	}
}

// meetRanks waits as NCCL does, in a kernel that spins until every rank has arrived.
func (p *process) meetRanks() {
	p.atBarrier = true
	p.context.launch(kernel{left: time.Hour, spinning: true})
	for _, rank := range p.ranks {
		if !rank.atBarrier || rank.context.queue[0].left <= syncTime {
			return
		}
	}
	for _, rank := range p.ranks {
		rank.context.card.change(func() { rank.context.queue[0].left = syncTime })
	}
}

func (p *process) endStep() {
	m, think := p.job.model, p.job.Program.Think
	p.job.latencies = append(p.job.latencies, m.now+p.job.Program.Finish-p.stepBegan)
	if p.job.Program.Requests {
		think = time.Duration(m.random.ExpFloat64() * float64(think))
	}
	m.after(syncTime+p.job.Program.Finish+think, p.beginStep)
}
