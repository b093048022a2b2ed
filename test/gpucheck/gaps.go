package gpucheck

import "fmt"

// withGaps is a scene whose first job runs single kernels and rests as long. Queue pointers show only their launches.
// Its line-up must be no other row's: the governor takes many seconds to unlearn a worker's earlier work.
func (b *bench) withGaps(tenants []tenant, neighbours ...part) scene {
	job := part{workload: "kernel-10ms", burst: 1, rest: 0.010}
	return scene{tenants: tenants, parts: append([]part{job}, neighbours...), window: b.windowAfter(b.warmUp, 2)}
}

// cappedGaps can judge by speed, since these kernels take the same time at any clock.
func (b *bench) cappedGaps() row {
	const least, most = 20, 29
	s := b.withGaps([]tenant{{share: 25, cap: 25}})
	return b.sceneRow("cap-25-gaps", s.parts[0], fmt.Sprint(least, " to ", most), s, func(speeds []float64) (string, bool) {
		return formatRatio(speeds), speeds[0] >= least && speeds[0] <= most
	})
}

// criticalGaps has a latency-critical job ask for twice its share.
func (b *bench) criticalGaps(neighbour part) row {
	const least = 72
	s := b.withGaps([]tenant{{share: 25, critical: true}, {share: 75}}, neighbour)
	return b.sceneRow("critical-gaps", neighbour, fmt.Sprint("the 75 keeps ", least), s, func(speeds []float64) (string, bool) {
		return formatRatio(speeds), speeds[1] >= least
	})
}
