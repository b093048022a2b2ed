package gpucheck

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// settle is the start of a scene that is not measured, in seconds: the governor has 0.1 to act.
	settle = 0.1
	// measure is the usual length of the rest. All of the table's scenes have to fit in three minutes.
	measure = 0.7
	// plainMeasure is enough under time-slicing, whose turns last 2 ms. No row is judged by it.
	plainMeasure = measure / 2
	// learning is how long the governor takes to time work that queue pointers hide. Meanwhile it pauses the job often.
	learning = 2
	// plainWorkers is the most processes that any scene has.
	plainWorkers = 5

	computeTimeout = time.Minute
)

// part is what one process does in a scene. The zero part is idle.
type part struct {
	workload string
	// burst is the number of steps between waits for the card. Zero never waits.
	burst int
	// rest follows each wait, and delay comes before the first step. Both are in seconds.
	rest, delay float64
}

// scene is some processes working at once.
type scene struct {
	tenants []tenant
	// parts has the tenants' processes in order. Those past its end are idle.
	parts  []part
	window span
	// newCap, if not zero, is given to the first tenant as the window opens.
	newCap int
	// watch, if not nil, is called as the window opens. Its wait returns when the window closes.
	watch func(workers []*peer, wait func() error) error
}

type stage interface {
	// play returns the steps of each part.
	play(context.Context, *trial, scene) ([]steps, error)
}

// plain is the same scene under the card's own time-slicing. Scenes on one card all use the same
// workers, because each new one takes seconds to start.
func (s scene) plain() scene {
	tenants := make([]tenant, plainWorkers)
	if slices.ContainsFunc(s.tenants, func(t tenant) bool { return t.cards != firstCard }) {
		tenants = make([]tenant, len(s.tenants))
		for i := range tenants {
			tenants[i].cards = s.tenants[i].cards
		}
	}
	return scene{tenants: tenants, parts: s.parts, window: s.window}
}

// bench turns scenes into speeds, as percentages of each job's speed alone.
type bench struct {
	stage
	length float64
	// warmUp comes before the window of a job with hidden work.
	warmUp float64
	lineUp []tenant
	solos  map[soloKey]steps
	// speeds keeps rows from repeating a scene: plain time-slicing, for one, knows nothing of shares.
	speeds map[string][]float64
}

type soloKey struct {
	part
	window span
}

func newBench(stage stage, length float64) *bench {
	return &bench{stage: stage, length: length, warmUp: learning, solos: map[soloKey]steps{}, speeds: map[string][]float64{}}
}

func (b *bench) window(times float64) span { return b.windowAfter(settle, times) }

func (b *bench) windowAfter(start, times float64) span {
	return span{start, start + times*measure*b.length}
}

func (b *bench) scene(tenants []tenant, parts ...part) scene {
	return scene{tenants: tenants, parts: parts, window: b.window(1)}
}

// row is a line of the table whose scenes have these tenants.
func (b *bench) row(name, target string, tenants []tenant, run func(context.Context, *trial) (Result, error)) row {
	return row{"compute/" + name, target, computeTimeout, func(ctx context.Context, t *trial) (Result, error) {
		if len(t.cards) < 2 && slices.ContainsFunc(tenants, func(t tenant) bool { return t.cards != firstCard }) {
			return Result{}, skipped("needs --second-gpu")
		}
		b.lineUp = tenants
		return run(ctx, t)
	}}
}

// afresh has speeds alone measured again from the first of these rows on, because a card slows as it warms.
// The kernel-* workloads go by the card's timer, so theirs stand.
func (b *bench) afresh(rows []row) []row {
	run := rows[0].run
	rows[0].run = func(ctx context.Context, t *trial) (Result, error) {
		maps.DeleteFunc(b.solos, func(key soloKey, _ steps) bool { return !strings.HasPrefix(key.workload, "kernel-") })
		return run(ctx, t)
	}
	return rows
}

// solo plays one part with the card to itself, and without gpushare.
func (b *bench) solo(ctx context.Context, t *trial, p part, window span) (steps, error) {
	key := soloKey{p, window}
	if b.solos[key] == nil {
		played, err := b.play(ctx, t, scene{tenants: b.lineUp, parts: []part{p}, window: window}.plain())
		if err != nil {
			return nil, fmt.Errorf("%s alone: %w", p.workload, err)
		}
		if played[0].rate(window) <= 0 {
			return nil, fmt.Errorf("%s did no work alone", p.workload)
		}
		b.solos[key] = played[0]
	}
	return b.solos[key], nil
}

// fullRate is the steps a second of a part that is alone and never rests.
func (b *bench) fullRate(ctx context.Context, t *trial, p part) (float64, error) {
	if p.rest > 0 {
		p = part{workload: p.workload}
	}
	alone, err := b.solo(ctx, t, p, b.window(1))
	return alone.rate(b.window(1)), err
}

// speedsIn has a figure for each part that is not idle.
func (b *bench) speedsIn(ctx context.Context, t *trial, s scene) ([]float64, error) {
	key := fmt.Sprint(s)
	if known := b.speeds[key]; known != nil {
		fmt.Fprintln(t.log, "an earlier row played this scene:", key)
		return known, nil
	}
	played, err := b.play(ctx, t, s)
	if err != nil {
		return nil, err
	}
	var speeds []float64
	for i, p := range s.parts {
		if p == (part{}) {
			continue
		}
		full, err := b.fullRate(ctx, t, p)
		if err != nil {
			return nil, err
		}
		speeds = append(speeds, 100*played[i].rate(s.window)/full)
	}
	b.speeds[key] = speeds
	return speeds, nil
}

// plainSpeeds are a scene's speeds under time-slicing.
func (b *bench) plainSpeeds(ctx context.Context, t *trial, s scene) ([]float64, error) {
	working := slices.DeleteFunc(slices.Clone(s.parts), func(p part) bool { return p == part{} })
	if len(working) == 1 && working[0].rest == 0 {
		return []float64{100}, nil // A job alone, by definition.
	}
	s.window = span{settle, settle + plainMeasure*b.length}
	return b.speedsIn(ctx, t, s.plain())
}

// verdict describes a scene's speeds, and says whether they meet a target.
type verdict func(speeds []float64) (text string, met bool)

// compare judges a scene, and sets plain time-slicing beside it.
func (b *bench) compare(ctx context.Context, t *trial, s scene, decide verdict) (Result, error) {
	fenced, err := b.speedsIn(ctx, t, s)
	if err != nil {
		return Result{}, err
	}
	measured, met := decide(fenced)
	plain, err := b.plainSpeeds(ctx, t, s)
	if err != nil {
		return Result{}, fmt.Errorf("%s; but without gpushare: %w", measured, err)
	}
	beside, _ := decide(plain)
	return judge(met, measured, beside), nil
}
