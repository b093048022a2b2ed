package gpucheck

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
)

// rows keeps the rows of one line-up together, so that its workers start only once. Rows for a job
// alone come first, because the governor goes on watching a neighbour for a while after it stops.
func (b *bench) rows() []row {
	matmul, graphs, train, sort := part{workload: "matmul"}, part{workload: "graphs"}, part{workload: "train"}, part{workload: "sort"}
	onEach := func(makers ...func(part) []row) (rows []row) {
		for _, job := range []part{matmul, graphs, train, sort} {
			for _, maker := range makers {
				rows = append(rows, maker(job)...)
			}
		}
		return rows
	}
	return slices.Concat(
		onEach(b.shares(75, 25), b.total(99, 75, 25), b.halfIdle, b.arrival("arrival")),
		// Once it has seen a worker's long kernels, the governor would wait out much of half-idle's rests.
		onEach(b.besideWaiters),
		b.cpuRows(graphs),
		b.arrival("arrival-after-quiet")(graphs), // The last row put the governor to sleep.
		[]row{b.monitorCompute(graphs), b.neighbourStopped(matmul)},
		[]row{b.latency(5, 1), b.latency(10, 2), b.trainersWithoutGovernor()},
		[]row{b.criticalGaps(matmul), b.cappedGaps()},
		b.afresh(onEach(b.lone)),
		onEach(b.shares(90, 10)),
		[]row{b.synchronising(1, train, 90, 10), b.synchronising(10, sort, 90, 10)},
		b.afresh(onEach(b.shares(99, 1))),
		[]row{b.synchronising(1, graphs, 99, 1), b.synchronising(10, matmul, 99, 1)},
		// Each of the next line-ups leaves more room for drift than the last.
		onEach(b.total(98, 20, 20, 20, 20, 20)),
		onEach(b.shares(50, 30, 20)),
		[]row{b.synchronising(1, sort, 50, 30, 20), b.synchronising(10, train, 50, 30, 20)},
		onEach(b.fourProcesses),
		onEach(b.capped(10, false)),
		[]row{b.capChange(graphs, 10, 50), b.capChange(sort, 10, 50)},
		onEach(b.capped(10, true)),
		[]row{b.cappedLongKernel(), b.capWithoutGovernor(matmul)},
		onEach(b.capped(25, false)),
		onEach(b.capped(25, true)),
		onEach(b.capped(50, false)),
		[]row{b.capChange(matmul, 50, 10), b.capChange(train, 50, 10)},
		onEach(b.capped(50, true)),
		onEach(b.twoCards),
	)
}

func withShares(shares ...int) []tenant {
	tenants := make([]tenant, len(shares))
	for i, share := range shares {
		tenants[i].share = share
	}
	return tenants
}

func (b *bench) sceneRow(name string, job part, target string, s scene, decide verdict) row {
	return b.row(name+"/"+job.workload, target, s.tenants, func(ctx context.Context, t *trial) (Result, error) {
		return b.compare(ctx, t, s, decide)
	})
}

// near wants the first speeds within so many points of these.
func near(points float64, wanted ...int) verdict {
	return func(speeds []float64) (string, bool) {
		met := true
		for i, want := range wanted {
			met = met && math.Abs(speeds[i]-float64(want)) <= points
		}
		return formatRatio(speeds), met
	}
}

func totalling(least float64) verdict {
	return func(speeds []float64) (string, bool) { return fmt.Sprintf("%.1f", sum(speeds)), sum(speeds) >= least }
}

func (b *bench) shares(shares ...int) func(part) []row {
	return func(job part) []row { return []row{b.split("shares", job, job, shares)} }
}

// synchronising has the largest share wait for each of its kernels.
func (b *bench) synchronising(milliseconds int, neighbour part, shares ...int) row {
	waiter := part{workload: fmt.Sprintf("kernel-%dms", milliseconds), burst: 1}
	return b.split(fmt.Sprintf("sync-%dms", milliseconds), waiter, neighbour, shares)
}

// split wants each job to get its share. All but the first run the same workload.
func (b *bench) split(name string, first, others part, shares []int) row {
	s := b.scene(withShares(shares...), slices.Repeat([]part{others}, len(shares))...)
	s.parts[0] = first
	if slices.Min(shares) < 5 { // So small a share gets a turn only a few times a second.
		s.window = b.window(2)
	}
	name += "-" + strings.ReplaceAll(strings.Trim(fmt.Sprint(shares), "[]"), " ", ":")
	return b.sceneRow(name, others, "each within 1", s, near(1, shares...))
}

func (b *bench) total(least float64, shares ...int) func(part) []row {
	return func(job part) []row {
		s := b.scene(withShares(shares...), slices.Repeat([]part{job}, len(shares))...)
		return []row{b.sceneRow(fmt.Sprintf("total-of-%d", len(shares)), job, fmt.Sprint("at least ", least), s, totalling(least))}
	}
}

// besideWaiters puts the job beside one that waits for each of its kernels.
func (b *bench) besideWaiters(job part) []row {
	long := b.scene(withShares(75, 25), job, part{workload: "kernel-100ms", burst: 1})
	long.window = b.window(3) // One such kernel is due every 0.4 s.
	return []row{
		b.synchronising(1, job, 75, 25),
		b.synchronising(10, job, 75, 25),
		b.sceneRow("long-kernels", job, "75 : 25 within 3", long, near(3, 75, 25)),
	}
}

// halfIdle has the larger share work for about 20 ms and then rest as long.
func (b *bench) halfIdle(job part) []row {
	tenants := withShares(75, 25)
	return []row{b.row("half-idle/"+job.workload, "at least 95", tenants, func(ctx context.Context, t *trial) (Result, error) {
		rate, err := b.fullRate(ctx, t, job)
		if err != nil {
			return Result{}, err
		}
		burst := math.Ceil(0.020 * rate)
		resting := part{workload: job.workload, burst: int(burst), rest: burst / rate}
		s := b.scene(tenants, resting, job)
		s.window = b.windowAfter(b.warmUp/4, 1) // A job that takes turns is timed most in its first half second.
		return b.compare(ctx, t, s, totalling(95))
	})}
}

func (b *bench) fourProcesses(job part) []row {
	s := b.scene([]tenant{{share: 75}, {share: 25, siblings: 3}}, job, job, job, job, job)
	return []row{b.sceneRow("four-processes", job, "within 2, least 3", s, func(speeds []float64) (string, bool) {
		const starved = 3 // under half of an even split
		text, met := near(2, 75, 25)([]float64{speeds[0], sum(speeds[1:])})
		least := slices.Min(speeds[1:])
		return fmt.Sprintf("%s, least %.1f", text, least), met && least >= starved
	})}
}

func (b *bench) lone(job part) []row {
	return []row{b.sceneRow("lone-10", job, "at least 99.5", b.scene(withShares(90, 10), part{}, job), totalling(99.5))}
}

func (b *bench) twoCards(job part) []row {
	tenants := []tenant{{share: 70, cards: bothCards}, {share: 30}, {share: 30, cards: secondCard}}
	return []row{b.sceneRow("two-cards", job, "70 within 3", b.scene(tenants, part{workload: "lockstep"}, job, job), near(3, 70))}
}
