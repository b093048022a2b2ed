package gpucheck

import (
	"context"
	"fmt"
	"math"
	"slices"
)

// shortStep is the longest step, in seconds, of which most fall between a cap's pauses.
const shortStep = 0.003

func cappedAt(limit int) []tenant { return []tenant{{share: limit, cap: limit}, {share: 100 - limit}} }

func (b *bench) capped(limit int, neighbour bool) func(part) []row {
	return func(job part) []row {
		company, s := "alone", b.scene(cappedAt(limit), job)
		if neighbour {
			company, s = "beside", b.scene(cappedAt(limit), job, job)
		}
		name := fmt.Sprintf("cap-%d-%s/%s", limit, company, job.workload)
		return []row{b.row(name, "within 1, < 100 ms", s.tenants, func(ctx context.Context, t *trial) (Result, error) {
			return b.judgeCap(ctx, t, s)
		})}
	}
}

// cappedLongKernel has no neighbour to switch to, so only a pause shows the shim that the kernel still runs.
func (b *bench) cappedLongKernel() row {
	s := b.scene(cappedAt(25), part{workload: "kernel-100ms", burst: 1})
	s.window = b.window(4)
	return b.sceneRow("cap-25-alone", s.parts[0], "within 1", s, near(1, 25))
}

func (b *bench) judgeCap(ctx context.Context, t *trial, s scene) (Result, error) {
	full, err := b.fullRate(ctx, t, s.parts[0])
	if err != nil {
		return Result{}, err
	}
	played, err := b.play(ctx, t, s)
	if err != nil {
		return Result{}, err
	}
	plain, err := b.plainSpeeds(ctx, t, s)
	if err != nil {
		return Result{}, err
	}
	percent, pause, seen := cardTime(played[0], s.window, 1/full)
	measured, met := near(1, s.tenants[0].cap)([]float64{percent})
	if !seen {
		return judge(met, measured+", by speed alone", formatRatio(plain[:1])), nil
	}
	return judge(met && pause < 0.1, fmt.Sprintf("%s, pauses %.0f ms", measured, 1e3*pause), formatRatio(plain[:1])), nil
}

// cardTime returns the percentage of the window in which the job had the card, and its longest
// pause. A card that rests runs at a higher clock, so speed overstates time; the steps that no pause
// broke give the true cost of one. Long steps hide both that cost and the pauses, and seen is false.
func cardTime(done steps, window span, stepAlone float64) (percent, longestPause float64, seen bool) {
	lengths := done.lengths(window)
	unbroken := slices.DeleteFunc(slices.Clone(lengths), func(length float64) bool { return length > 1.5*stepAlone })
	if stepAlone > shortStep || len(unbroken) == 0 {
		return 100 * done.rate(window) * stepAlone, 0, false
	}
	cost := sum(unbroken) / float64(len(unbroken))
	return 100 * done.rate(window) * cost, math.Max(0, slices.Max(lengths)-cost), true
}
