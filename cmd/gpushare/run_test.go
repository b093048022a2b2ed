package main

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpushare.io/gpushare/gpu/nvidia"
	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
)

func TestRun(t *testing.T) {
	m := newMachine(t, 2)
	sh := func(script string) []string { return []string{"sh", "-c", script} }
	for name, test := range map[string]struct {
		flags  string
		args   []string
		output string
		status int
	}{
		"a share's part of the memory is the total": {"--share 25", []string{m.Program, "info"}, "total=21474836480 free=21474836480", 0},
		"memory past the limit is refused": {
			"--share 25 --memory 4Gi", []string{m.Program, "alloc", "3Gi", "alloc", "1Gi"}, "ok\nout of memory", 3,
		},
		"a card that was not granted gives no memory": {"--share 25 --gpu 0", []string{m.Program, "use", "1", "alloc", "1Mi"}, "ok\nout of memory", 3},
		"the command is told its totals and cards": {
			"--share 140 --memory 8Gi --gpu 1,0", sh("echo $GPUSHARE_SHARE $GPUSHARE_MEMORY_BYTES $GPUSHARE_GPUS $CUDA_VISIBLE_DEVICES"),
			"140 8589934592" + strings.Repeat(" "+m.UUIDs[1]+","+m.UUIDs[0], 2), 0,
		},
		"a whole card loads no library":        {"--share 100", sh("echo ${LD_PRELOAD-none}"), "none", 0},
		"the exit status is the command's":     {"--share 1", sh("exit 42"), "", 42},
		"so is death by a signal":              {"--share 1", sh("kill -TERM $$"), "", -1},
		"the command has no child to wait for": {"--share 1", sh("exec cat /proc/$$/task/$$/children"), "", 0},
	} {
		output, status := m.run(test.flags, test.args...)
		if diff := cmp.Diff([]any{test.output, test.status}, []any{output, status}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRunRefuses(t *testing.T) {
	m := newMachine(t, 1)
	notAProgram := filepath.Join(t.TempDir(), "text")
	must.Succeed(t, os.WriteFile(notAProgram, []byte("no interpreter"), 0o755))
	for name, test := range map[string]struct {
		flags  string
		args   []string
		says   string
		status int
	}{
		"an unknown flag":          {"--shares 25", []string{"true"}, "unknown flag: --shares", 125},
		"a bad request":            {"--share 25 --memory 4000", []string{"true"}, "did you mean 4000Mi?", 125},
		"no command":               {"--share 25", nil, "no command to run", 125},
		"more than the card has":   {"--share 25 --memory 81Gi", []string{"true"}, "needs 81Gi of GPU memory", 125},
		"a share inside a share":   {"--share 50", m.command("--share 10", "true").Args, "already on a share", 125},
		"a command that is absent": {"--share 25", []string{"no-such-program"}, "not found", 127},
		"one that cannot be run":   {"--share 25", []string{notAProgram}, "exec format error", 126},
	} {
		if output, status := m.run(test.flags, test.args...); status != test.status || !strings.Contains(output, test.says) {
			t.Errorf("%s: got status %d and %q, want %d and %q", name, status, output, test.status, test.says)
		}
	}

	must.Succeed(t, os.Remove(filepath.Join(m.bin, isolation.ShimName)))
	if output, status := m.run("--share 25", "true"); status != 125 || !strings.Contains(output, "must be beside gpushare") {
		t.Errorf("with no shim: got status %d and %q", status, output)
	}
}

func TestRunNeverSimulatesUnasked(t *testing.T) {
	if nvidia.HasHardware("/") {
		t.Skip("this machine has a real GPU")
	}
	m := newMachine(t, 1)
	if output, status := m.run("--share 25 --simulated-driver=", "true"); status != 125 || !strings.Contains(output, "NV") {
		t.Errorf("got status %d and %q, want a complaint about the driver", status, output)
	}
}

func TestRunPutsTheCapAndPriorityInTheGrant(t *testing.T) {
	m := newMachine(t, 1)
	want := isolation.Grant{
		Cards: []isolation.CardGrant{{UUID: m.UUIDs[0], Share: 25, Memory: 20 << 30}}, ComputeLimit: 40, LatencyCritical: true,
	}
	m.start("--share 25 --compute-limit 40 --latency-critical")
	dirs, err := filepath.Glob(filepath.Join(m.stateDir, "*", "*", "fence"))
	if err != nil || len(dirs) != 1 {
		t.Fatalf("got fences %v and error %v", dirs, err)
	}
	fence, err := isolation.Open(dirs[0])
	must.Succeed(t, err)
	defer fence.Close()
	if diff := cmp.Diff(want, fence.Grant()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSignalsReachTheCommand(t *testing.T) {
	m := newMachine(t, 1)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1} {
		command := m.command("--share 25", "sh", "-c", `trap "exit 7" INT TERM USR1; echo ready; while sleep 0.01; do :; done`)
		output, err := command.StdoutPipe()
		must.Succeed(t, err)
		must.Succeed(t, command.Start())
		_, err = bufio.NewReader(output).ReadString('\n')
		must.Succeed(t, err)
		must.Succeed(t, command.Process.Signal(signal))
		if err := command.Wait(); command.ProcessState.ExitCode() != 7 {
			t.Errorf("%s: got %v, want the trap's exit status 7", signal, err)
		}
	}
}

func TestWorksAsAKubectlPlugin(t *testing.T) {
	m := newMachine(t, 1)
	plugin := filepath.Join(t.TempDir(), "kubectl-gpushare")
	must.Succeed(t, os.Symlink(filepath.Join(m.bin, "gpushare"), plugin))
	help, err := exec.Command(plugin, "run", "--help").Output()
	must.Succeed(t, err)
	if !bytes.Contains(help, []byte("kubectl gpushare run --share N")) {
		t.Errorf("the help does not name the plugin:\n%s", help)
	}
	command := m.command("--share 25", m.Program, "alloc", "21Gi")
	command.Path, command.Args[0] = plugin, plugin
	if output, _ := m.finish(command); output != "out of memory" {
		t.Errorf("got %q, want the limit to hold", output)
	}
}
