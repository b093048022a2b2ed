package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

func TestCommandsStartedTogetherNeverOverbook(t *testing.T) {
	m := newMachine(t, 2)
	hold, release, err := os.Pipe()
	must.Succeed(t, err)
	defer hold.Close()
	var answers []*bufio.Reader
	for range 10 {
		command := m.command("--share 30", "sh", "-c", "echo $GPUSHARE_GPUS; cat")
		output, err := command.StdoutPipe()
		must.Succeed(t, err)
		command.Stdin = hold
		must.Succeed(t, command.Start())
		defer func() { t.Log(command.Wait()) }()
		answers = append(answers, bufio.NewReader(output))
	}
	defer release.Close()
	got := map[string]int{}
	for _, answer := range answers {
		card, err := answer.ReadString('\n')
		if err != nil {
			card = "refused"
		}
		got[strings.TrimSpace(card)]++
	}
	if diff := cmp.Diff(map[string]int{m.UUIDs[0]: 3, m.UUIDs[1]: 3, "refused": 4}, got); diff != "" {
		t.Errorf("commands on each card (-want +got):\n%s", diff)
	}
}

func TestAnotherCommandGovernsWhenTheFirstEnds(t *testing.T) {
	m := newMachine(t, 1)
	// Only a governor pauses a process that has no cap.
	awaitPause := func(what string, process *simdriver.Process) {
		process.Do("calls")
		simdriver.Await(t, what, func() bool { return strings.Contains(process.Do("calls"), "pause=") })
	}
	first := m.start("--share 50")
	simdriver.Await(t, "the first keeper governs", m.isGoverned)
	second := m.start("--share 10")
	first.Expect("work queued", "ok")
	second.Expect("work queued", "ok")
	awaitPause("the smaller share waits its turn", second)

	first.Kill()
	simdriver.Await(t, "the first keeper is gone", func() bool { return len(m.keepers()) == 1 })
	m.start("--share 90").Expect("work queued", "ok")
	awaitPause("it waits again, for a command that the first keeper never saw", second)
}

func TestKillLeavesNothingBehind(t *testing.T) {
	m := newMachine(t, 1)
	command := m.command("--share 75", m.Program, "-")
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process := simdriver.StartCommand(t, command)
	process.Expect("alloc 1Gi", "ok")
	if m.hasRoom("--share 26") {
		t.Error("the card was overbooked")
	}
	must.Succeed(t, syscall.Kill(-process.PID(), syscall.SIGKILL))
	process.Kill()
	m.awaitNothingLeft()
	if used := m.Usage(t, 0).Memory; used != 0 {
		t.Errorf("the card still has %d bytes in use", used)
	}
}

func TestBookingDoesNotDependOnItsKeeper(t *testing.T) {
	m := newMachine(t, 1)
	process := m.start("--share 75")
	simdriver.Await(t, "the keeper runs", func() bool { return len(m.keepers()) == 1 })
	must.Succeed(t, syscall.Kill(m.keepers()[0], syscall.SIGKILL))
	simdriver.Await(t, "the keeper is gone", func() bool { return len(m.keepers()) == 0 })

	process.Expect("alloc 60Gi", "out of memory")
	if m.hasRoom("--share 26") {
		t.Error("the share was given away with its keeper")
	}
	process.Kill()
	if !m.hasRoom("--share 100") {
		t.Error("the share did not come back as the command ended")
	}
}

// withWorker prints the ID of a child that, like one of Python's workers, lacks the descriptor that carries the lock.
func (m *machine) withWorker(flags string) *exec.Cmd {
	return m.command(flags, "bash", "-c", `"$0" - <&0 100>&- & echo $!; wait`, m.Program)
}

func TestProcessThatOutlivesTheCommandKeepsItsShare(t *testing.T) {
	m := newMachine(t, 1)
	parent := simdriver.StartCommand(t, m.withWorker("--share 75"))
	orphan, err := strconv.Atoi(parent.Receive())
	must.Succeed(t, err)
	parent.Expect("alloc 1Gi", "ok")
	parent.Kill()
	if m.hasRoom("--share 26") {
		t.Error("the share was given away while a process held memory")
	}
	must.Succeed(t, syscall.Kill(orphan, syscall.SIGKILL))
	m.awaitNothingLeft()
}

func TestUsersShareOneBookWithoutRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as two users")
	}
	m := newMachine(t, 1)
	shim, err := os.ReadFile(simdriver.Shim(t))
	must.Succeed(t, err)
	must.Succeed(t, os.Remove(filepath.Join(m.bin, isolation.ShimName)))
	must.Succeed(t, os.WriteFile(filepath.Join(m.bin, isolation.ShimName), shim, 0o755))
	must.Succeed(t, os.Chmod(filepath.Dir(m.bin), 0o755))
	must.Succeed(t, os.Chmod(m.stateDir, os.ModeSticky|0o777)) // as /tmp is
	as := func(uid uint32) *syscall.SysProcAttr {
		return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	}

	first := m.withWorker("--share 75")
	first.SysProcAttr = as(60001)
	process := simdriver.StartCommand(t, first)
	worker, err := strconv.Atoi(process.Receive())
	must.Succeed(t, err)
	defer func() { must.Succeed(t, syscall.Kill(worker, syscall.SIGKILL)) }()
	process.Expect("alloc 59Gi", "ok")
	process.Expect("alloc 1Gi", "out of memory")
	expectBooked := func(while string) {
		for flags, want := range map[string]int{"--share 26": 125, "--share 25": 0} {
			second := m.command(flags, m.Program, "alloc", "19Gi")
			second.SysProcAttr = as(60002)
			if output, status := m.finish(second); status != want {
				t.Errorf("%s as another user, while %s: got status %d, want %d: %s", flags, while, status, want, output)
			}
		}
	}
	expectBooked("the command runs")
	simdriver.Await(t, "the first keeper is at work", m.isGoverned)
	process.Kill()
	expectBooked("only its worker does")
}
