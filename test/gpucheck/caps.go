package gpucheck

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gpushare.io/gpushare/isolation"
)

// These are in seconds.
const (
	// shortStep is the longest step of which most fall between a cap's pauses.
	shortStep = 0.003
	// pauseLimit is what a cap's pauses must stay under.
	pauseLimit = 0.1
)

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
	limit := s.tenants[0].cap
	percent, cost := cardTime(played[0], s.window, 1/full)
	measured, met := near(1, limit)([]float64{percent})
	if 1/full > shortStep {
		measured += " by speed"
	}
	pauses, short := judgePauses(played[0].lengths(s.window), cost, limit)
	return judge(met && short, measured+", "+pauses, formatRatio(plain[:1])), nil
}

// cardTime returns the percentage of the window in which the job had the card, and the cost of a step.
// A card that rests runs at a higher clock, so speed overstates time; the steps that no pause broke
// give the true cost. Long steps hide it, and are taken to cost what they do alone.
func cardTime(done steps, window span, stepAlone float64) (percent, cost float64) {
	cost = stepAlone
	unbroken := slices.DeleteFunc(done.lengths(window), func(length float64) bool { return length > 1.5*stepAlone })
	if stepAlone <= shortStep && len(unbroken) > 0 {
		cost = sum(unbroken) / float64(len(unbroken))
	}
	return 100 * done.rate(window) * cost, cost
}

// judgePauses goes by the longest step's excess over its cost, which is the sum of the pauses in it.
// A step that may outlast a turn can hold several, so it fails only if one of them must be too long.
func judgePauses(lengths []float64, cost float64, limit int) (text string, met bool) {
	if len(lengths) == 0 {
		return "no steps", false
	}
	excess := max(0, slices.Max(lengths)-cost)
	shortTurn := isolation.CapPeriod.Seconds() * float64(limit) / 100 / 2
	switch most := 1 + math.Floor(cost/shortTurn); {
	case excess < pauseLimit || most == 1:
		return fmt.Sprintf("pauses %.0f ms", 1e3*excess), excess < pauseLimit
	case excess < most*pauseLimit:
		return "pauses unknown", true
	default:
		return fmt.Sprintf("pauses over %.0f ms", 1e3*excess/most), false
	}
}
