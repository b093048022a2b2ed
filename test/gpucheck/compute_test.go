package gpucheck

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/test/must"
)

func playTable(t *testing.T, card *model) []Result {
	t.Helper()
	var table []Result
	c := modelCheck(t)
	must.Succeed(t, c.runRows(t.Context(), newBench(card, c.Length).rows(), func(r Result) {
		if t.Log(r); r.Verdict != Skip {
			table = append(table, r)
		}
	}))
	if len(table) != 92 {
		t.Errorf("%d rows ran, want 92", len(table))
	}
	return table
}

func TestComputeRowsPassOnAnExactGovernor(t *testing.T) {
	card := &model{governed: true}
	for _, r := range playTable(t, card) {
		if r.Verdict != Pass {
			t.Error(r)
		}
	}
	// The rest of the six minutes goes to the build and the memory rows.
	const budget, startingWorkers = 220, 5
	if card.seconds+startingWorkers*float64(card.lineUps) > budget {
		t.Errorf("the table takes %.0f s of scenes and %d line-ups", card.seconds, card.lineUps)
	}
	t.Logf("%.0f s of scenes, %d line-ups", card.seconds, card.lineUps)
}

func TestComputeRowsFailOnTimeSlicing(t *testing.T) {
	// The model's time-slicing wastes nothing, and halves the card between two jobs.
	metAnyway := regexp.MustCompile("total-of|half-idle|lone-10|cap-50-beside")
	for _, r := range playTable(t, &model{}) {
		if passed := r.Verdict == Pass; passed != metAnyway.MatchString(r.Name) {
			t.Error(r)
		}
	}
}

// inTurns is a job whose steps cost so much, and which has the card for a part of each period.
func inTurns(cost, part, period, phase float64) steps {
	var done steps
	for work, at := cost, -1.0; at < 2; work += cost {
		turns := math.Floor(work / (part * period))
		finished := phase - 1 + turns*period + work - turns*part*period
		done, at = append(done, step{at, finished}), finished
	}
	return done
}

func TestRateHardlyDependsOnWhereTurnsFall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cost, share := rapid.Float64Range(0.0005, 0.003).Draw(t, "cost"), rapid.Float64Range(0.1, 1).Draw(t, "share")
		done := inTurns(cost, share, rapid.Float64Range(0.02, 0.12).Draw(t, "period"), rapid.Float64Range(0, 0.1).Draw(t, "phase"))
		if got := done.rate(span{settle, settle + measure}) * cost; math.Abs(got-share) > 0.001+cost/measure {
			t.Fatalf("got %.4f, want %.4f within a step and a tenth of a point", got, share)
		}
	})
}

func TestPlainSpeedsNeedOnlyAShortWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cost, jobs := rapid.Float64Range(0.0005, 0.010).Draw(t, "cost"), float64(rapid.IntRange(2, 5).Draw(t, "jobs"))
		done := inTurns(cost, 1/jobs, 0.002*jobs, rapid.Float64Range(0, 0.1).Draw(t, "phase"))
		if got := done.rate(span{settle, settle + plainMeasure}) * cost; math.Abs(got-1/jobs) > 0.01 {
			t.Fatalf("got %.4f, want %.4f within a point", got, 1/jobs)
		}
	})
}

func modelCheck(t *testing.T) *Check {
	return &Check{Out: t.TempDir(), Length: 1, cards: make([]api.Card, 1)}
}

// playAltered runs a row on the exact model, and lets alter change what the jobs did under gpushare.
func playAltered(t *testing.T, name string, alter func(played []steps)) string {
	t.Helper()
	card := &model{governed: true}
	return playRow(t, modelCheck(t), func(ctx context.Context, trial *trial, s scene) ([]steps, error) {
		played, err := card.play(ctx, trial, s)
		if s.tenants[0].share > 0 {
			alter(played)
		}
		return played, err
	}, name)
}

func TestLatencyIsATruePercentileAfterTheWarmUp(t *testing.T) {
	// The model's server takes 69 requests in the first two seconds.
	for name, test := range map[string]struct {
		delayed []int
		want    string
	}{
		"the governor's first timings": {[]int{5, 10, 20, 30, 40, 50, 60, 65}, `^PASS p99 \+0.0%, keeps 100 \(2\d\d requests`},
		"two late requests":            {[]int{100, 200}, `^PASS p99 \+0.0%`},
		"three late requests":          {[]int{100, 200, 280}, `^FAIL p99 \+50.0%`},
	} {
		expect(t, map[string]string{name: playAltered(t, "latency-beside-2", func(played []steps) {
			for _, i := range test.delayed {
				played[0][i].Finished += 0.002
			}
		})}, 1, test.want)
	}
}

func TestLatencyIsSkippedWhereTheServerWouldOutgrowItsShare(t *testing.T) {
	got := playRow(t, modelCheck(t), func(context.Context, *trial, scene) ([]steps, error) {
		return []steps{inTurns(0.011, 1, 1, 0)}, nil
	}, "latency-beside-1")
	expect(t, map[string]string{"a slow card": got}, 1, "^SKIP a request takes this card 11.0 ms")
}

// changingPace is a job of 10 ms steps that gets one percentage of the card until a time, and then another.
func changingPace(before, at, after float64) (done steps) {
	for now := 0.0; now < 4; now = done[len(done)-1].Finished {
		percent := before
		if now >= at {
			percent = after
		}
		done = append(done, step{now, now + 1/percent})
	}
	return done
}

func TestGapRowsJudgeTheTimeAfterTheWarmUp(t *testing.T) {
	for name, test := range map[string]struct {
		row     string
		job     int
		percent float64
		want    string
	}{
		"the cap holds":            {"cap-25-gaps/.*", 0, 24, "PASS 24.0"},
		"the job is undercharged":  {"cap-25-gaps/.*", 0, 30, "FAIL 30.0"},
		"the job is overcharged":   {"cap-25-gaps/.*", 0, 19, "FAIL 19.0"},
		"the neighbour has enough": {"critical-gaps/.*", 1, 73, "PASS 25.0 : 73.0"},
		"the neighbour is short":   {"critical-gaps/.*", 1, 71, "FAIL 25.0 : 71.0"},
	} {
		got := playAltered(t, test.row, func(played []steps) {
			stepsIn10ms := []float64{1, 100 / float64(stepTicks["matmul"])}[test.job]
			played[test.job] = changingPace(50*stepsIn10ms, 1.9, test.percent*stepsIn10ms)
		})
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestRestingJobsRunOnWorkersThatNeverHidOtherWork(t *testing.T) {
	var (
		card   = &model{governed: true}
		lineUp []tenant
		// earlier is what the line-up's first worker has run.
		earlier []part
	)
	audit := stageFunc(func(ctx context.Context, trial *trial, s scene) ([]steps, error) {
		if job := s.parts[0]; s.tenants[0].share > 0 {
			if !slices.Equal(lineUp, s.tenants) {
				lineUp, earlier = s.tenants, nil
			}
			misleads := func(p part) bool { return p != job && (p.burst == 1 || job.burst == 1) }
			if job.rest > 0 && slices.ContainsFunc(earlier, misleads) {
				t.Errorf("%+v follows %+v", job, earlier)
			}
			earlier = append(earlier, job)
		}
		return card.play(ctx, trial, s)
	})
	must.Succeed(t, modelCheck(t).runRows(t.Context(), newBench(audit, 1).rows(), func(Result) {}))
}

func TestACapChangesWithinASecondEitherWay(t *testing.T) {
	for _, caps := range [][2]float64{{50, 10}, {10, 50}} {
		for delay, want := range map[float64]string{0.7: "^PASS [67]", 1.1: "^FAIL (1[01].. ms|never)"} {
			name := fmt.Sprintf("cap-change-%g-%g/(matmul|sort)", caps[0], caps[1])
			got := playRow(t, modelCheck(t), func(_ context.Context, _ *trial, s scene) ([]steps, error) {
				if s.newCap == 0 {
					return []steps{inTurns(0.001, 1, 1, 0)}, nil
				}
				return []steps{changingPace(10*caps[0], s.window.from+delay, 10*caps[1])}, nil
			}, name)
			expect(t, map[string]string{name: got}, 1, want)
		}
	}
}

func TestPausesAreJudgedByAStepsExcess(t *testing.T) {
	for name, test := range map[string]struct {
		limit         int
		cost, longest float64
		want          string
	}{
		"a short step holds one pause":         {10, 0.002, 0.112, "pauses 110 ms false"},
		"a step's own length is no pause":      {10, 0.020, 0.110, "pauses 90 ms true"},
		"a long step within a turn holds one":  {25, 0.008, 0.118, "pauses 110 ms false"},
		"one that may outlast a turn, two":     {10, 0.006, 0.186, "pauses unknown true"},
		"one of those two must have been long": {10, 0.006, 0.226, "pauses over 110 ms false"},
	} {
		if got := fmt.Sprintln(judgePauses([]float64{test.cost, test.longest}, test.cost, test.limit)); got != test.want+"\n" {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestALongPauseFailsACapOnLongSteps(t *testing.T) {
	got := playAltered(t, "cap-50-alone/train", func(played []steps) {
		// The window's edge has next to no weight in the speed.
		for i, s := range played[0] {
			if s.Finished < 0.14 {
				played[0][i].Finished -= 0.12
			}
		}
	})
	expect(t, map[string]string{"train": got}, 1, `^FAIL (49|50)\.\d by speed, pauses 1\d\d ms`)
}

func TestCardTimeIsNotFooledByAFasterClock(t *testing.T) {
	const stepAlone, stepRested = 0.0014, 0.0012
	percent, cost := cardTime(inTurns(stepRested, 0.25, 0.1, 0), span{settle, settle + measure}, stepAlone)
	if math.Abs(percent-25) > 0.25 || math.Abs(cost-stepRested) > 1e-6 {
		t.Errorf("got %.2f%% in steps of %.4f s, want 25%% and %.4f s", percent, cost, stepRested)
	}
}
