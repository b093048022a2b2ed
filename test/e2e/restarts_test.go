//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/deployments/image"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// job is a running pod that nothing done to its node may disturb.
type job struct {
	*Workload
	card, containerID string
}

func startJob(ns *Namespace, node string) job {
	pod := ns.Run(Pod("job").Share(60).Memory("40Gi").On(node).Simgpu("alloc 30Gi busy 50 0"))
	pod.AwaitLog(Main, "ok\n")
	return job{pod, pod.Expect(Main, Grant{Share: 60, Memory: 40 * GiB})[0], pod.Get().Status.ContainerStatuses[0].ContainerID}
}

func (j job) expectUndisturbed(t *testing.T) {
	t.Helper()
	if status := j.AwaitReady().Status.ContainerStatuses[0]; status.ContainerID != j.containerID {
		t.Errorf("The job's container was replaced: %+v", status)
	}
	j.ExpectRoom(Main, "5Gi", "15Gi")
	awaitMetrics(t, j.Workload, func(got map[string]float64) error {
		return same(got, map[string]float64{"share": 60, "memory_used_bytes": float64(30*GiB + contextBytes)})
	})
}

func TestRunningPodSurvivesRestarts(t *testing.T) {
	node := local.Nodes[0]
	ns := NewNamespace(t, local)
	job := startJob(ns, node.Name)

	for _, c := range []struct {
		name    string
		restart func(context.Context) error
	}{
		{"kubelet", func(ctx context.Context) error { return restartKubelet(ctx, node) }},
		{"containerd", func(ctx context.Context) error { return node.RestartService(ctx, "containerd") }},
		{"agent", func(ctx context.Context) error { return killAgent(ctx, node) }},
	} {
		t.Log("Restarting the", c.name)
		must.Succeed(t, c.restart(t.Context()))
		must.Succeed(t, local.AwaitGPUShare(t.Context()))

		// It claims the job's card, so only the node's own book keeps it off.
		forged := api.Placement{Main: {job.card}}.Encode()
		later := ns.Run(Pod("after-"+c.name).Share(60).BoundTo(node.Name).Annotate(api.AnnotationPlacement, forged))
		if card := later.Expect(Main, Grant{Share: 60, Memory: 48 * GiB})[0]; card == job.card {
			t.Errorf("After a restart of the %s, the job's card was given out again", c.name)
		}
		job.expectUndisturbed(t)
	}
}

// restartKubelet returns once the agent has registered with the new kubelet.
func restartKubelet(ctx context.Context, node *cluster.Node) error {
	return awaitRegistration(ctx, node, func() error { return node.RestartService(ctx, "kubelet") })
}

// killAgent gives the agent no chance to say goodbye, and returns once its successor has registered.
func killAgent(ctx context.Context, node *cluster.Node) error {
	return awaitRegistration(ctx, node, func() error {
		pid, err := node.AgentPID(ctx)
		if err != nil {
			return err
		}
		return node.Signal(ctx, "KILL", pid)
	})
}

// awaitRegistration reads the kubelet's log, because the Node object goes on showing the old state for a while.
func awaitRegistration(ctx context.Context, node *cluster.Node, disturb func() error) error {
	before, err := node.Log("kubelet")
	if err != nil {
		return err
	}
	if err := disturb(); err != nil {
		return err
	}
	return cluster.Await(ctx, "the agent to register", func(context.Context) error {
		log, err := node.Log("kubelet")
		if err == nil && !strings.Contains(log[len(before):], "Processed device updates for resource") {
			return errors.New("the kubelet has not heard from it")
		}
		return err
	})
}

func TestAgentUpgradeGoesUnnoticed(t *testing.T) {
	ns := NewNamespace(t, local)
	job := startJob(ns, "node1")
	shim := func(pod *Workload) string { return pod.Shell(Main, "cat /etc/ld.so.preload") }
	oldShim := shim(job.Workload)

	library, err := os.ReadFile(filepath.Join(local.Checkout, "bin/libgpushare.so"))
	must.Succeed(t, err)
	next := image.Product(cluster.ProductImage+":next", local.Checkout).AddContent("/usr/bin/libgpushare.so", append(library, "next"...))
	must.Succeed(t, local.LoadImages(t.Context(), next))

	upgraded := make(chan error, 1)
	go func() { upgraded <- local.Upgrade(t.Context(), "--set=image.tag=next") }()
	// The kubelet fails a pod for good if it arrives between two agents, so keep them arriving.
	var arrivals []*Workload
	for len(upgraded) == 0 && len(arrivals) < 100 {
		node := local.Nodes[len(arrivals)%len(local.Nodes)].Name
		arrivals = append(arrivals, ns.Run(Pod(fmt.Sprint("during-", len(arrivals))).Share(5).On(node)))
	}
	must.Succeed(t, <-upgraded)

	for _, pod := range arrivals {
		pod.Expect(Main, Grant{Share: 5, Memory: 4 * GiB})
	}
	job.expectUndisturbed(t)
	if got := shim(job.Workload); got != oldShim {
		t.Errorf("The job's shim changed from %s to %s", oldShim, got)
	}
	if got := shim(ns.Run(Pod("after").Share(5).On("node1"))); got == oldShim {
		t.Errorf("A new pod still gets the old shim, %s", got)
	}
}

func TestRestartedContainerKeepsItsCardAndGetsItsMemoryBack(t *testing.T) {
	t.Parallel()
	pod := NewNamespace(t, local).Run(Pod("p").Share(25).Simgpu("alloc 18Gi hold"))
	pod.AwaitLog(Main, "ok\nholding")
	before := pod.Expect(Main, Grant{Share: 25, Memory: 20 * GiB})

	pod.Shell(Main, "(sleep 0.5; kill 1) >/dev/null 2>&1 &")
	pod.Await("to restart", func(pod *corev1.Pod) error {
		if pod.Status.ContainerStatuses[0].RestartCount == 0 {
			return errors.New("it has not")
		}
		return cluster.CheckReady(pod)
	})
	pod.AwaitLog(Main, "ok\nholding")
	if after := pod.Expect(Main, Grant{Share: 25, Memory: 20 * GiB}); !slices.Equal(before, after) {
		t.Errorf("The container moved from %v to %v", before, after)
	}
}

// After a reboot the kubelet starts before the agent, and fails the pods that it admits meanwhile.
func TestSharesComeBackAfterAReboot(t *testing.T) {
	node := local.Nodes[1]
	ns := NewNamespace(t, local)
	everything := Grant{Share: 100 * gpusPerNode, Memory: gpusPerNode * CardMemory, GPUs: gpusPerNode, Unfenced: true}
	before := ns.Run(Pod("before").Share(everything.Share).On(node.Name).Once())

	must.Succeed(t, awaitRegistration(t.Context(), node, func() error { return node.Reboot(t.Context()) }))
	before.AwaitEnd()
	must.Succeed(t, local.AwaitGPUShare(t.Context()))
	ns.Run(Pod("after").Share(everything.Share).On(node.Name)).Expect(Main, everything)
}
