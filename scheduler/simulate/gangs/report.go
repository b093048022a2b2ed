package gangs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/simulate/report"
)

const reportVersion = 1

// Report is the result of an [Experiment].
type Report struct {
	Version    int       `json:"version"`
	Nodes      int       `json:"nodes"`
	Jobs       int       `json:"jobs"`
	MemberGPUs int       `json:"memberGPUs"`
	Results    []Figures `json:"results"`
}

// Figures are those of one policy.
type Figures struct {
	Policy string `json:"policy"`
	All    Waits  `json:"all"`
	// BySize leaves out the sizes that no job has.
	BySize []Waits `json:"bySize"`
	// IdleGPUHours is the time for which GPUs did no work and were denied to other jobs, for the sake of a job that waited.
	IdleGPUHours float64 `json:"idleGPUHours"`
	NeverStarted int     `json:"neverStarted"`
}

// Waits are the times from submission to start of the jobs with MinGPUs to MaxGPUs. One that never starts waits to the end.
type Waits struct {
	MinGPUs      int     `json:"minGPUs"`
	MaxGPUs      int     `json:"maxGPUs"`
	Jobs         int     `json:"jobs"`
	MeanHours    float64 `json:"meanHours"`
	LongestHours float64 `json:"longestHours"`
}

func figuresOf(policy string, w *world) Figures {
	f := Figures{Policy: policy, All: waitsOf(w, 1, api.MaxGangSize), IdleGPUHours: w.idle, NeverStarted: w.waiting}
	for most := 1; most <= api.MaxGangSize; most *= 2 {
		if waits := waitsOf(w, most/2+1, most); waits.Jobs > 0 {
			f.BySize = append(f.BySize, waits)
		}
	}
	return f
}

func waitsOf(w *world, fewest, most int) Waits {
	waits := Waits{MinGPUs: most, MaxGPUs: fewest}
	var sum float64
	for _, r := range w.runs {
		if r.GPUs < fewest || r.GPUs > most {
			continue
		}
		start := r.started
		if r.bound < len(r.pods) {
			start = w.now
		}
		hours := start.Sub(r.Submitted).Hours()
		sum += hours
		waits = Waits{min(waits.MinGPUs, r.GPUs), max(waits.MaxGPUs, r.GPUs), waits.Jobs + 1, 0, max(waits.LongestHours, hours)}
	}
	waits.MeanHours = sum / float64(max(waits.Jobs, 1))
	return waits
}

// Table has a row for each size of job, and a column for each policy.
func (r *Report) Table() report.Table {
	table := report.Table{
		Title:  fmt.Sprintf("%d jobs on %d GPUs, up to %d a pod: mean (longest) wait in hours", r.Jobs, r.Nodes*nodeGPUs, r.MemberGPUs),
		Header: []string{"GPUS", "JOBS"},
	}
	for _, f := range r.Results {
		table.Header = append(table.Header, strings.ToUpper(f.Policy))
	}
	add := func(name, jobs string, cell func(Figures) string) {
		row := []string{name, jobs}
		for _, f := range r.Results {
			row = append(row, cell(f))
		}
		table.Rows = append(table.Rows, row)
	}
	for i, size := range r.Results[0].BySize {
		name := strings.Join(slices.Compact([]string{strconv.Itoa(size.MinGPUs), strconv.Itoa(size.MaxGPUs)}), "-")
		add(name, strconv.Itoa(size.Jobs), func(f Figures) string { return f.BySize[i].String() })
	}
	add("all", strconv.Itoa(r.Jobs), func(f Figures) string { return f.All.String() })
	add("GPU hours held idle", "", func(f Figures) string { return fmt.Sprintf("%.0f", f.IdleGPUHours) })
	add("never started", "", func(f Figures) string { return strconv.Itoa(f.NeverStarted) })
	return table
}

func (w Waits) String() string { return fmt.Sprintf("%.2f (%.1f)", w.MeanHours, w.LongestHours) }
