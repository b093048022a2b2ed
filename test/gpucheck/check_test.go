package gpucheck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

func build(t *testing.T, command ...string) {
	t.Helper()
	if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

// install puts the real gpushare and recorder in a folder, beside stand-ins for the CUDA programs.
func install(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	build(t, "go", "build", "-ldflags=-s", "-o", dir, "../../cmd/gpushare")
	for _, library := range []string{"record", "record_front"} {
		build(t, "cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", filepath.Join(dir, library+".so"), "programs/"+library+".c", "-ldl")
	}
	self, err := os.Executable()
	must.Succeed(t, err)
	for name := range standIns {
		must.Succeed(t, os.Symlink(self, filepath.Join(dir, name)))
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return dir
}

func newCheck(t *testing.T, programs, shim string) *Check {
	t.Helper()
	driver, stateDir := simdriver.New(t, 2), t.TempDir()
	t.Setenv(envSimGPU, driver.Program)
	build(t, "ln", "-sf", shim, filepath.Join(programs, isolation.ShimName))
	t.Cleanup(func() {
		simdriver.Await(t, "the check has left no booking or process behind", func() bool {
			left, err := os.ReadDir(stateDir)
			return err == nil && len(left) == 0 && driver.Usage(t, 0).Memory+driver.Usage(t, 1).Memory == 0
		})
	})
	return &Check{
		Backend: driver.Backend, Programs: programs, Out: t.TempDir(), Length: 0.1,
		RunFlags: []string{"--simulated-driver", driver.Root, "--state-dir", stateDir},
	}
}

// report returns the rows of results.json, each as its verdict, figure and plain figure.
func report(t *testing.T, c *Check, only string, secondCard ...int) map[string]string {
	t.Helper()
	c.Only = regexp.MustCompile(only)
	_, err := c.Report(t.Context(), append([]int{0}, secondCard...), t.Output())
	must.Succeed(t, err)
	text, err := os.ReadFile(filepath.Join(c.Out, "results.json"))
	var all results
	must.Succeed(t, err, json.Unmarshal(text, &all))
	rows := map[string]string{}
	for _, r := range all.Rows {
		rows[r.Name] = strings.TrimSuffix(string(r.Verdict)+" "+r.Measured+" | "+r.Plain, " | ")
	}
	return rows
}

func expect(t *testing.T, rows map[string]string, count int, pattern string) {
	t.Helper()
	if len(rows) != count {
		t.Errorf("got %d rows, want %d", len(rows), count)
	}
	for name, got := range rows {
		if !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("%s: got %q, want a match for %q", name, got, pattern)
		}
	}
}

func TestOnTheSimulatedDriver(t *testing.T) {
	programs, shim := install(t), simdriver.Shim(t)
	useless := filepath.Join(t.TempDir(), "useless.so")
	build(t, "cc", "-shared", "-o", useless, "-x", "c", os.DevNull)

	t.Run("memory rows pass under the shim", func(t *testing.T) {
		c := newCheck(t, programs, shim)
		rows := report(t, c, "^memory/")
		expect(t, rows, 23, "^PASS")
		if got, want := rows["memory/vmm-exported"], "PASS 3854 MiB | 6670 MiB"; got != want {
			t.Errorf("memory that no process is charged for: got %q, want %q", got, want)
		}
		recorded, err := os.ReadFile(filepath.Join(c.Out, "rows", "memory_recording", "driver-calls.jsonl"))
		must.Succeed(t, err)
		// The card's own size, 80 GiB in KiB, and not the limit that the shim shows.
		for _, want := range []string{`{"mark":"free"}`, `"request":"0xc030462b","ret":0,"denied":true,"arg_in":"`, `"params_out":"020000000900000000000005`} {
			if !strings.Contains(string(recorded), want) {
				t.Errorf("the recording has no %s", want)
			}
		}
	})
	t.Run("they fail when the limit is not held", func(t *testing.T) {
		c := newCheck(t, programs, useless)
		expect(t, report(t, c, "memory/(malloc|vmm-exported|managed|jax)$"), 4, "^FAIL [0-9]+ MiB, over the limit")
		expect(t, report(t, c, "memory/(two-processes|recording|nvidia-smi)"), 3, "^FAIL [0-9]")
	})
	for fault, want := range map[string]string{
		"absent": "^SKIP malloc is not installed",
		"crash":  "^FAIL 3854 MiB and cudaErrorMemoryAllocation, then it could not carry on: .*exit status 1.*an illegal memory access",
		"modest": "^FAIL .*proves nothing",
	} {
		t.Run("a program that is "+fault+" does not pass", func(t *testing.T) {
			t.Setenv(envFault, fault)
			expect(t, report(t, newCheck(t, programs, shim), "memory/malloc"), 1, want)
		})
	}
	t.Run("a program that hangs is killed", func(t *testing.T) {
		t.Setenv(envFault, "hang")
		c := newCheck(t, programs, shim)
		found, err := c.Backend.Discover()
		c.cards = found.Cards
		must.Succeed(t, err, c.runRows(t.Context(), []row{{"hang", "", 300 * time.Millisecond, cudaPath("malloc").run}}, func(r Result) {
			if r.Verdict != Fail || !strings.Contains(r.Measured, "timed out") {
				t.Errorf("got %s", r)
			}
		}))
	})
	t.Run("each overhead has its own target", func(t *testing.T) {
		want := map[string]string{
			"overhead/start":       "PASS 306.0 ms, +6.0 ms | 300.0 ms",
			"overhead/launch":      "FAIL 306000.00 us, +2.0% | 300000.00 us",
			"overhead/malloc-4KiB": "PASS 306000.00 us, +2.0% | 300000.00 us",
			"overhead/malloc-8MiB": "PASS 306000.00 us, +2.0% | 300000.00 us",
		}
		if diff := cmp.Diff(want, report(t, newCheck(t, programs, shim), "^overhead/")); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
	t.Run("workers that ignore their shares fail", func(t *testing.T) {
		t.Setenv(envFault, "unhindered")
		want := map[string]string{
			"compute/shares-75:25/sort":      "FAIL 100.0 : 100.0 | 100.0 : 100.0",
			"compute/four-processes/sort":    "FAIL 100.0 : 400.0, least 100.0 | 100.0 : 400.0, least 100.0",
			"compute/cap-change-10-50/sort":  "FAIL the first cap did not hold",
			"compute/cap-change-50-10/train": "FAIL never",
			"compute/two-cards/sort":         "SKIP needs --second-gpu",
		}
		got := report(t, newCheck(t, programs, shim), "(shares-75:25|four-processes|cap-change-.*|two-cards)/sort|cap-change-.*/train")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
	t.Run("a job on two cards has a neighbour on each", func(t *testing.T) {
		c := newCheck(t, programs, shim)
		expect(t, report(t, c, "two-cards/sort", 1), 1, `^(PASS|FAIL) [0-9.]+ : [0-9.]+ : [0-9.]+ \| [0-9.]+ : [0-9.]+ : [0-9.]+$`)
		found, err := c.Backend.Discover()
		must.Succeed(t, err)
		log, err := os.ReadFile(filepath.Join(c.Out, "rows", "compute_two-cards_sort", "runner.log"))
		must.Succeed(t, err)
		first, second := found.Cards[0].UUID, found.Cards[1].UUID
		for cards, share := range map[string]int{first + "," + second: 140, first: 30, second: 30} {
			if want := fmt.Sprintf(`"--gpu" %q "--share" "%d"`, cards, share); !strings.Contains(string(log), want) {
				t.Errorf("no command has %s", want)
			}
		}
	})
	t.Run("the rows whose jobs wait, rest or come late get figures", func(t *testing.T) {
		rows := report(t, newCheck(t, programs, shim), "(sync-1ms-75:25|half-idle|arrival|lone-10|cap-25-beside)/sort")
		expect(t, rows, 5, `^(PASS|FAIL) ([0-9][^|]*|never) \| ([0-9]|never)`)
	})
	t.Run("so do the rows that warm up", func(t *testing.T) {
		c, stage := newCheck(t, programs, shim), new(workerStage)
		defer stage.clear()
		found, err := c.Backend.Discover()
		c.cards, c.Only = found.Cards, regexp.MustCompile("gaps|latency-beside-2")
		b, rows := newBench(stage, c.Length), map[string]string{}
		b.warmUp = settle
		must.Succeed(t, err, c.runRows(t.Context(), b.rows(), func(r Result) { rows[r.Name] = string(r.Verdict) + " " + r.Measured }))
		// A loaded machine makes a slow card.
		expect(t, rows, 3, `^(PASS|FAIL) ([0-9.]+( : [0-9.]+)?$|p99 .* requests)|^SKIP a request takes`)
	})
	t.Run("the rows that watch processes find them", func(t *testing.T) {
		rows := report(t, newCheck(t, programs, shim), "compute/(cpu-contended|monitor)")
		expect(t, rows, 2, `^(PASS|FAIL) (governor [0-9.]+, shim [0-9.]+|busy [0-9.]+ s, idle 0.00 s)|^SKIP this kernel`)
	})
	t.Run("a worker's crash costs one row at a time", func(t *testing.T) {
		t.Setenv(envFault, "crash")
		expect(t, report(t, newCheck(t, programs, shim), "shares-75:25/(sort|train)"), 2, "^FAIL .*an illegal memory access")
	})
}

func TestNoRowStopsTheOthers(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	type outcome func(context.Context, *trial) (Result, error)
	pass := outcome(func(context.Context, *trial) (Result, error) { return judge(true, "fine", ""), nil })
	var got []string
	must.Succeed(t, (&Check{Out: t.TempDir()}).runRows(ctx, []row{
		{"panics", "", time.Minute, func(context.Context, *trial) (Result, error) { panic("a bug") }},
		{"passes with an error", "", time.Minute, func(context.Context, *trial) (Result, error) { return judge(true, "", ""), io.EOF }},
		{"overruns", "", time.Millisecond, func(ctx context.Context, _ *trial) (Result, error) { return Result{}, sleep(ctx, time.Hour) }},
		{"passes", "", time.Minute, pass},
		{"is cut short", "", time.Minute, func(ctx context.Context, _ *trial) (Result, error) {
			cancel(errors.New("out of time"))
			return Result{}, sleep(ctx, time.Hour)
		}},
		{"never starts", "", time.Minute, pass},
	}, func(r Result) { got = append(got, string(r.Verdict)+" "+r.Measured) }))
	want := []string{"FAIL the runner panicked: a bug", "FAIL EOF", "FAIL timed out after 1ms", "PASS fine", "SKIP out of time", "SKIP out of time"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestExitStatus(t *testing.T) {
	for name, test := range map[string]struct {
		tally Tally
		want  int
	}{
		"all passed":               {Tally{Pass: 2}, 0},
		"a failure outranks skips": {Tally{Pass: 2, Fail: 1, Skip: 1}, 1},
		"a skip is not a pass":     {Tally{Pass: 2, Skip: 1}, 3},
		"nor is an empty table":    {Tally{}, 3},
	} {
		if got := test.tally.ExitStatus(); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

func TestFault(t *testing.T) {
	for name, test := range map[string]struct {
		path string
		got  filled
		want string
	}{
		"full to the byte":          {"malloc", filled{memoryLimit, outOfMemory, memoryLimit}, ""},
		"one byte over":             {"malloc", filled{memoryLimit, outOfMemory, memoryLimit + 1}, "over the limit"},
		"no refusal":                {"malloc", filled{memoryLimit, "", memoryLimit}, "but never refused"},
		"half of the limit":         {"malloc", filled{memoryLimit, outOfMemory, memoryLimit / 2}, "refused early"},
		"the card's total":          {"malloc", filled{80 * gibibyte, outOfMemory, memoryLimit}, "held, but it sees a total of 81920 MiB"},
		"a heap fails its launch":   {"heap", filled{memoryLimit, outOfResources, gibibyte / 2}, ""},
		"an error that says little": {"managed", filled{managedLimit, "cudaErrorUnknown", managedLimit}, "held, but the error is cudaErrorUnknown"},
	} {
		if got := cudaPath(test.path).fault(test.got); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
