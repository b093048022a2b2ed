package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

// TestMain lets a copy of the test binary stand for the installed command.
func TestMain(m *testing.M) {
	if strings.HasSuffix(os.Args[0], "gpushare") {
		main()
		return
	}
	os.Exit(m.Run())
}

// machine is a workstation with simulated cards, gpushare installed, and a book of its own.
type machine struct {
	*simdriver.Driver
	t             *testing.T
	bin, stateDir string
}

func newMachine(t *testing.T, gpus int) *machine {
	t.Helper()
	m := &machine{Driver: simdriver.New(t, gpus), t: t, bin: t.TempDir(), stateDir: t.TempDir()}
	self, err := os.Executable()
	must.Succeed(m.t, err)
	must.Succeed(m.t, exec.Command("cp", self, filepath.Join(m.bin, "gpushare")).Run())
	must.Succeed(m.t, os.Symlink(simdriver.Shim(t), filepath.Join(m.bin, isolation.ShimName)))
	t.Cleanup(m.awaitNothingLeft)
	return m
}

func (m *machine) command(flags string, args ...string) *exec.Cmd {
	own := []string{"run", "--simulated-driver", m.Root, "--state-dir", m.stateDir}
	command := exec.Command(filepath.Join(m.bin, "gpushare"), slices.Concat(own, strings.Fields(flags), []string{"--"}, args)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH")}
	return command
}

// run returns a command's output and exit status.
func (m *machine) run(flags string, args ...string) (string, int) {
	m.t.Helper()
	return m.finish(m.command(flags, args...))
}

func (m *machine) finish(command *exec.Cmd) (string, int) {
	m.t.Helper()
	output, err := command.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must.Succeed(m.t, err)
	}
	return strings.TrimSpace(string(output)), command.ProcessState.ExitCode()
}

// start returns once the program holds memory.
func (m *machine) start(flags string) *simdriver.Process {
	m.t.Helper()
	process := simdriver.StartCommand(m.t, m.command(flags, m.Program, "-"))
	process.Expect("alloc 1Gi", "ok")
	return process
}

func (m *machine) hasRoom(flags string) bool {
	m.t.Helper()
	output, status := m.run(flags, "true")
	if status != 0 && !strings.Contains(output, "no room") {
		m.t.Fatalf("exit status %d: %s", status, output)
	}
	return status == 0
}

func (m *machine) keepers() []int {
	m.t.Helper()
	processes, err := procfs.AllProcs()
	must.Succeed(m.t, err)
	var pids []int
	for _, process := range processes {
		args, err := process.CmdLine()
		if err == nil && len(args) == 3 && args[1] == keepCommand && strings.HasPrefix(args[2], m.stateDir) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

// isGoverned reports whether a keeper has the lock on the user's directory.
func (m *machine) isGoverned() bool {
	m.t.Helper()
	dirs, err := filepath.Glob(filepath.Join(m.stateDir, "*"))
	must.Succeed(m.t, err)
	dir, err := os.Open(dirs[0])
	must.Succeed(m.t, err)
	defer dir.Close()
	return errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func (m *machine) awaitNothingLeft() {
	m.t.Helper()
	simdriver.Await(m.t, "no file or keeper is left", func() bool {
		files, err := os.ReadDir(m.stateDir)
		must.Succeed(m.t, err)
		return len(files) == 0 && len(m.keepers()) == 0
	})
}
