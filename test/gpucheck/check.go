package gpucheck

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/gpu"
)

// Check is one run of the table.
type Check struct {
	Backend gpu.Backend
	// Programs has gpushare, its shim, and what build.sh built.
	Programs string
	// RunFlags are given to every `gpushare run`.
	RunFlags []string
	// Out gets a folder of logs and recordings for each row.
	Out string
	// Only chooses rows by name. Nil means all.
	Only *regexp.Regexp
	// Length multiplies every measurement's duration or count, and every row's timeout.
	Length float64
	// Record has every memory row record its driver calls.
	Record bool

	// cards has the card to test, and then any second one for the rows that need two.
	cards []api.Card
}

// row is one line of the table.
type row struct {
	name, target string
	timeout      time.Duration
	run          func(context.Context, *trial) (Result, error)
}

// trial is a row in progress.
type trial struct {
	*Check
	dir string
	// log gets the commands, orders and answers.
	log io.Writer
}

// skipped is the error of a row that this machine cannot run.
type skipped string

func (s skipped) Error() string { return string(s) }

// run reports each row as it ends. Rows that ctx leaves no time for are reported as skipped.
func (c *Check) run(ctx context.Context, report func(Result)) error {
	stage := new(workerStage)
	defer stage.clear()
	rows := slices.Concat(memoryRows(), overheadRows(), newBench(stage, c.Length).rows())
	return c.runRows(ctx, rows, report)
}

func (c *Check) runRows(ctx context.Context, rows []row, report func(Result)) error {
	if c.Only != nil {
		rows = slices.DeleteFunc(rows, func(r row) bool { return !c.Only.MatchString(r.name) })
	}
	if len(rows) == 0 {
		return fmt.Errorf("no row's name matches %q: try memory/, overhead/ or compute/", c.Only)
	}
	for _, r := range rows {
		start := time.Now()
		result, err := c.runRow(ctx, r)
		var reason skipped
		switch {
		case errors.As(err, &reason):
			result = Result{Verdict: Skip, Measured: string(reason)}
		case err != nil && ctx.Err() != nil:
			result = Result{Verdict: Skip, Measured: context.Cause(ctx).Error()}
		case err != nil:
			result = Result{Verdict: Fail, Measured: err.Error()}
		}
		result.Name, result.Target, result.Seconds = r.name, r.target, time.Since(start).Seconds()
		report(result)
	}
	return nil
}

func (c *Check) runRow(ctx context.Context, r row) (result Result, err error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	dir := filepath.Join(c.Out, "rows", strings.NewReplacer("/", "_", ":", "-").Replace(r.name))
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return Result{}, err
	}
	log, err := os.Create(filepath.Join(dir, "runner.log"))
	if err != nil {
		return Result{}, err
	}
	defer func() {
		// Time on a GPU is dear, so not even a bug here may cost the rows that follow.
		if bug := recover(); bug != nil {
			fmt.Fprintf(log, "%s", debug.Stack())
			err = fmt.Errorf("the runner panicked: %v", bug)
		}
		if err != nil {
			fmt.Fprintln(log, "error:", err)
		}
		err = errors.Join(err, log.Close())
	}()
	timeout := time.Duration(float64(r.timeout) * max(1, c.Length))
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
	defer cancel()
	return r.run(ctx, &trial{Check: c, dir: dir, log: log})
}

// count scales a number of repeats by the check's length.
func (c *Check) count(repeats int) int {
	return max(1, int(float64(repeats)*c.Length))
}

func (c *Check) program(name string) string { return filepath.Join(c.Programs, name) }

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
