package gpucheck

import (
	"math"
	"regexp"
	"testing"

	"pgregory.net/rapid"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/test/must"
)

func playTable(t *testing.T, card *model) []Result {
	t.Helper()
	var table []Result
	c := &Check{Out: t.TempDir(), Length: 1, cards: make([]api.Card, 1)}
	must.Succeed(t, c.runRows(t.Context(), newBench(card, c.Length).rows(), func(r Result) {
		if t.Log(r); r.Verdict != Skip {
			table = append(table, r)
		}
	}))
	if len(table) != 84 {
		t.Errorf("%d rows ran, want 84", len(table))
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
	// The rest of the six minutes goes to the memory rows, and to starting each line-up.
	if card.seconds > 165 || card.lineUps > 11 {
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

func TestCardTimeIsNotFooledByAFasterClock(t *testing.T) {
	const stepAlone, stepRested = 0.0014, 0.0012
	percent, pause, seen := cardTime(inTurns(stepRested, 0.25, 0.1, 0), span{settle, settle + measure}, stepAlone)
	if !seen || math.Abs(percent-25) > 0.25 || math.Abs(pause-0.075) > 1e-6 {
		t.Errorf("got %.2f%% and pauses of %.4f s (seen: %t), want 25%% and 0.075 s", percent, pause, seen)
	}
}
