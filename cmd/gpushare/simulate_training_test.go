package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSimulateTraining(t *testing.T) {
	curves, plot := filepath.Join(t.TempDir(), "curves.csv"), filepath.Join(t.TempDir(), "plot.svg")
	if err := os.WriteFile(curves, []byte("app,batch_size,epoch,metric,epoch_seconds_1gpu\nshort,8,1,0.5,100\nlong,8,1,0.5,900\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	command := "simulate training --gpus 2 --jobs 2 --seeds 3 --curves " + curves
	out, err := execute(t, "", command+" --apps Short --output json --plot "+plot)
	if err != nil {
		t.Fatal(err)
	}
	var result struct{ Policies map[string]map[string]float64 }
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		t.Fatal(err)
	}
	// Each job has a GPU to itself.
	for _, policy := range []string{"baseline", "specon", "gpushare"} {
		figures := result.Policies[policy]
		if moves, given := figures["moves_per_job"]; fmt.Sprintf("%.3f", figures["mean_completion_s"]) != "100.000" || figures["makespan_s"] < 100 || !given || moves != 0 {
			t.Errorf("%s: %v", policy, figures)
		}
	}
	if svg, err := os.ReadFile(plot); err != nil || !strings.Contains(string(svg), "specon") {
		t.Errorf("the plot is %q, with error %v", svg, err)
	}
	for flags, refusal := range map[string]string{"--apps shrot": `["long" "short"]`, "--gpus 0": "0 GPUs", "--jobs 1000000": "out of range"} {
		if _, err := execute(t, "", command+" "+flags); !strings.Contains(fmt.Sprint(err), refusal) {
			t.Errorf("%s: error %v, want one with %q", flags, err, refusal)
		}
	}
}
