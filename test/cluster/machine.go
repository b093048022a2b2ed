package cluster

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Where every machine finds the cluster's directory and the repository's .tools.
const (
	stateDir = "/run/cluster"
	toolsDir = "/run/tools"
	pkiDir   = stateDir + "/pki"
)

//go:embed machine.sh
var machineScript string

// Machine is the control plane or a node. It has its own processes, cgroups, /run, /var/lib and
// /var/log, and sees the host's root file system read-only.
type Machine struct {
	Name string

	cluster  *Cluster
	init     *exec.Cmd
	console  io.WriteCloser // init runs each line, and exits when this closes
	services map[string][]string
}

func (c *Cluster) newMachine(name string) *Machine {
	m := &Machine{Name: name, cluster: c, services: map[string][]string{}}
	c.teardown = append(c.teardown, m.powerOff)
	return m
}

func (m *Machine) powerOn() error {
	args := []string{"-c", machineScript, "init", m.Name, m.cluster.dir, filepath.Join(m.cluster.Checkout, ".tools")}
	for _, parent := range m.cluster.cgroups {
		// A v2 cgroup that has had children cannot be joined, so each boot gets a new one.
		cgroup, err := os.MkdirTemp(parent, m.Name+"-")
		if err != nil {
			return err
		}
		if err := errors.Join(os.Chmod(cgroup, 0o755), createCgroup(cgroup)); err != nil {
			return err
		}
		args = append(args, cgroup)
	}
	var complaints bytes.Buffer
	init := exec.Command("bash", args...)
	init.Env = m.environment()
	init.Stderr = &complaints
	init.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS,
	}
	console, err := init.StdinPipe()
	if err != nil {
		return err
	}
	screen, err := init.StdoutPipe()
	if err != nil {
		return err
	}
	if err := m.cluster.InNetwork(init.Start); err != nil {
		return fmt.Errorf("starting %s: %w", m.Name, err)
	}
	m.init, m.console = init, console
	if !bufio.NewScanner(screen).Scan() {
		err := m.powerOff()
		return fmt.Errorf("starting %s: %w: %s", m.Name, err, &complaints)
	}
	return nil
}

// powerOff ends every process of the machine at once. Its /var/lib and /var/log remain.
func (m *Machine) powerOff() error {
	if m.init == nil {
		return nil
	}
	defer func() { m.init = nil }()
	return errors.Join(m.console.Close(), m.init.Wait())
}

func (m *Machine) environment() []string {
	return []string{
		fmt.Sprintf("PATH=%s/bin:%[1]s/containerd-%d:/usr/sbin:/usr/bin:/sbin:/bin", toolsDir, m.cluster.options.Containerd),
		"TMPDIR=/run/tmp",
		"KUBECONFIG=" + pkiDir + "/admin.kubeconfig",
	}
}

// Command returns a command that runs on the machine, as root, with an administrator's KUBECONFIG.
func (m *Machine) Command(ctx context.Context, command ...string) *exec.Cmd {
	enter := []string{"--target", strconv.Itoa(m.init.Process.Pid), "--mount", "--pid", "--ipc", "--uts", "--net", "--"}
	cmd := exec.CommandContext(ctx, "nsenter", append(enter, command...)...)
	cmd.Env = m.environment()
	return cmd
}

// Run runs a command on the machine and returns what it printed.
func (m *Machine) Run(ctx context.Context, command ...string) (string, error) {
	return output(m.Command(ctx, command...))
}

// Signal sends processes of the machine a signal, given by a name such as "KILL".
func (m *Machine) Signal(ctx context.Context, signal string, pids ...string) error {
	_, err := m.Run(ctx, append([]string{"busybox", "kill", "-" + signal}, pids...)...)
	return err
}

// Path returns where the host finds a file of the machine, for as long as the machine is on.
func (m *Machine) Path(path string) string {
	return fmt.Sprintf("/proc/%d/root%s", m.init.Process.Pid, path)
}

// output runs a command and returns its standard output. An error includes its standard error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(stdout), err
}
