package gpucheck

import (
	"context"
	"fmt"
	"slices"
)

const (
	// serverRest follows each request. The window then holds over 200, so that a p99 leaves out the worst two.
	serverRest = 0.025
	// longestRequest keeps to that count, and keeps the server well within its share.
	longestRequest = 0.0055
)

// besideServer puts a latency-critical model server beside one or two training jobs.
func (b *bench) besideServer(trainers int) scene {
	server := part{workload: "inference", burst: 1, rest: serverRest}
	return scene{
		tenants: []tenant{{share: 25, critical: true}, {share: 38}, {share: 37}},
		parts:   append([]part{server}, slices.Repeat([]part{{workload: "train"}}, trainers)...),
		window:  b.windowAfter(b.warmUp, 9),
	}
}

func (b *bench) latency(allowed float64, trainers int) row {
	s := b.besideServer(trainers)
	server, training := s.parts[0], s.parts[1]
	name, target := fmt.Sprintf("latency-beside-%d", trainers), fmt.Sprintf("+%g%%, keeps 90", allowed)
	return b.row(name, target, s.tenants, func(ctx context.Context, t *trial) (Result, error) {
		soloWindow := span{settle, settle + s.window.to - s.window.from}
		alone, err := b.solo(ctx, t, server, soloWindow)
		if err != nil {
			return Result{}, err
		}
		unhindered := alone.latencies(soloWindow)
		if request := quantile(unhindered, 0.5); request > longestRequest {
			return Result{}, skipped(fmt.Sprintf("a request takes this card %.1f ms, over the %g that the row allows", 1e3*request, 1e3*longestRequest))
		}
		full, err := b.fullRate(ctx, t, training)
		if err != nil {
			return Result{}, err
		}
		fenced, err := b.play(ctx, t, s)
		if err != nil {
			return Result{}, err
		}
		brief := s.plain()
		brief.window = b.window(2) // Time-slicing delays every request, so a few show it.
		plain, err := b.play(ctx, t, brief)
		if err != nil {
			return Result{}, err
		}
		added, kept := serverFigures(fenced, s.window, unhindered, full)
		plainAdded, plainKept := serverFigures(plain, brief.window, unhindered, full)
		measured := fmt.Sprintf("p99 %+.1f%%, keeps %.0f (%d requests, %.2f ms alone)",
			added, kept, len(fenced[0].latencies(s.window)), 1e3*quantile(unhindered, 0.99))
		return judge(added <= allowed && kept >= 90, measured, fmt.Sprintf("p99 %+.0f%%, keeps %.0f", plainAdded, plainKept)), nil
	})
}

// serverFigures returns the percentage added to the server's p99, and the percentage that training
// kept of the time that the server did not need.
func serverFigures(played []steps, window span, unhindered []float64, trainingRate float64) (added, kept float64) {
	served := played[0]
	added = 100 * (quantile(served.latencies(window), 0.99)/quantile(unhindered, 0.99) - 1)
	left := 1 - served.rate(window)*quantile(unhindered, 0.5)
	for _, trained := range played[1:] {
		kept += 100 * trained.rate(window) / trainingRate / left
	}
	return added, kept
}
