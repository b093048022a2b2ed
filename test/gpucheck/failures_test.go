package gpucheck

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

// stageFunc plays a scene as a test says.
type stageFunc func(context.Context, *trial, scene) ([]steps, error)

func (f stageFunc) play(ctx context.Context, t *trial, s scene) ([]steps, error) { return f(ctx, t, s) }

// playRow runs the table's row of that name, and returns its verdict and figure.
func playRow(t *testing.T, c *Check, on stageFunc, name string) (got string) {
	t.Helper()
	c.Only = regexp.MustCompile("^compute/" + name + "$")
	must.Succeed(t, c.runRows(t.Context(), newBench(on, c.Length).rows(), func(r Result) { got = string(r.Verdict) + " " + r.Measured }))
	return got
}

// stopped counts the stopped keepers of the workers' state directory, and lists the stopped workers.
func stopped(t *testing.T, workers []*peer) (keepers int, indexes []int) {
	t.Helper()
	userDir := filepath.Dir(filepath.Dir(workers[0].hello.Fence))
	processes, err := procfs.AllProcs()
	must.Succeed(t, err)
	for _, process := range processes {
		if stat, err := process.Stat(); err != nil || stat.State != "T" {
			continue
		}
		if args, err := process.CmdLine(); err == nil && len(args) == 3 && args[1] == "keep" && filepath.Dir(args[2]) == userDir {
			keepers++
		}
		if i := slices.IndexFunc(workers, func(w *peer) bool { return w.hello.PID == process.PID }); i >= 0 {
			indexes = append(indexes, i)
		}
	}
	return keepers, indexes
}

// A governor that went on running would pass its rows too, so this looks at the processes. The verdicts depend on the
// machine's load, and on luck: a stopped stand-in's work never runs out, so its neighbour may get only 50.
func TestFailureRowsStopTheirVictimsAndLetThemGo(t *testing.T) {
	programs, shim := install(t), simdriver.Shim(t)
	for name, test := range map[string]struct {
		keepers int
		workers []int
		figure  string
	}{
		"neighbour-stopped":         {0, []int{0}, `[0-9.]+`},
		"governor-stopped/cap-25":   {2, nil, `[0-9.]+`},
		"governor-stopped/trainers": {3, nil, `[0-9.]+ : [0-9.]+`},
	} {
		t.Run(name, func(t *testing.T) {
			c, stage := newCheck(t, programs, shim), new(workerStage)
			defer stage.clear()
			found, err := c.Backend.Discover()
			must.Succeed(t, err)
			c.cards = found.Cards
			await := func(what string, wantKeepers int, wantWorkers []int) {
				simdriver.Await(t, what, func() bool {
					keepers, workers := stopped(t, stage.fenced.workers)
					return keepers == wantKeepers && slices.Equal(workers, wantWorkers)
				})
			}
			got := playRow(t, c, func(ctx context.Context, trial *trial, s scene) ([]steps, error) {
				if watch := s.watch; watch != nil {
					s.watch = func(workers []*peer, wait func() error) error {
						// A stopped keeper would outlive a failed test.
						keepers, err := findKeepers(workers)
						must.Succeed(t, err)
						defer func() { _ = signalAll(keepers, syscall.SIGCONT) }() // Fails only if one has ended.
						defer await("all run again", 0, nil)
						return watch(workers, func() error {
							await("just the victims are stopped", test.keepers, test.workers)
							return wait()
						})
					}
				}
				return stage.play(ctx, trial, s)
			}, name)
			expect(t, map[string]string{name: got}, 1, "^(PASS|FAIL) "+test.figure+"$")
		})
	}
}

func TestFailureRowsJudgeTheTimeAfterOrdersLapse(t *testing.T) {
	const cost = 0.001
	// Every job has half of the card until the orders lapse, and then this percentage.
	then := func(percent float64) steps {
		const lapsed, period = 0.6, 0.04
		done := slices.DeleteFunc(inTurns(cost, 0.5, period, 0), func(s step) bool { return s.Finished > lapsed })
		if percent == 0 {
			return done
		}
		return append(done, slices.DeleteFunc(inTurns(cost, percent/100, period, 0), func(s step) bool { return s.Finished <= lapsed })...)
	}
	for name, test := range map[string]struct {
		row    string
		played []steps
		want   string
	}{
		"the neighbour gets the card":       {"neighbour-stopped", []steps{then(0), then(100)}, "PASS 100.0"},
		"the stopped job keeps its turns":   {"neighbour-stopped", []steps{then(0), then(25)}, "FAIL 25.0"},
		"the cap holds":                     {"governor-stopped/cap-25", []steps{then(25)}, "PASS 25.0"},
		"the cap lapses":                    {"governor-stopped/cap-25", []steps{then(100)}, "FAIL 100.0"},
		"the capped job stays paused":       {"governor-stopped/cap-25", []steps{then(0)}, "FAIL 0.0"},
		"both trainers run":                 {"governor-stopped/trainers", []steps{then(10), then(40), then(40)}, "PASS 40.0 : 40.0"},
		"the first trainer stays paused":    {"governor-stopped/trainers", []steps{then(10), then(0), then(80)}, "FAIL 0.0 : 80.0"},
		"the second one keeps a tiny slice": {"governor-stopped/trainers", []steps{then(10), then(80), then(5)}, "FAIL 80.0 : 5.0"},
	} {
		got := playRow(t, modelCheck(t), func(_ context.Context, _ *trial, s scene) ([]steps, error) {
			if s.watch == nil {
				return []steps{inTurns(cost, 1, 1, 0)}, nil
			}
			return test.played, nil
		}, test.row)
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAWorkerWithNoFenceHasNoKeeper(t *testing.T) {
	bystander := exec.Command("sh", "-c", "read line", ".")
	input, err := bystander.StdinPipe()
	must.Succeed(t, err, bystander.Start())
	defer func() { _, _ = input.Close(), bystander.Wait() }() // It fails at the end of its input.
	simdriver.Await(t, "the bystander shows its arguments", func() bool {
		process, err := procfs.NewProc(bystander.Process.Pid)
		must.Succeed(t, err)
		args, err := process.CmdLine()
		return err == nil && slices.Contains(args, ".")
	})
	if pids, err := findKeepers([]*peer{{}}); len(pids) > 0 || err != nil {
		t.Errorf("got processes %v to stop, and error %v", pids, err)
	}
}
