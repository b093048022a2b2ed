//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// TestLeavingLeavesNothingAndHarmsNoPod is one story, because each step takes a rollout.
func TestLeavingLeavesNothingAndHarmsNoPod(t *testing.T) {
	onOneRuntime(t)
	const client = "nvidia.com/gpu.deploy.client"
	stays, leaves := local.Nodes[0], local.Nodes[1]
	everything := []string{"annotation", "condition", "ephemeral", "memory", "shares", "socket", "state"}
	p := newProject(t)
	job := startJob(p.Namespace, stays.Name)
	must.Succeed(t, p.tryApply(ephemeralResource("seat", "capacity: 1, nodeName: "+stays.Name)))
	awaitTraces(t, stays, everything...)

	dir := t.TempDir()
	values, err := local.Helm(t.Context(), "get", "values", cluster.Release, "--output=yaml")
	must.Succeed(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "values.yaml"), []byte(values), 0o600)))
	chart := filepath.Join(local.Checkout, "deployments/helm/gpushare")

	t.Log("The GPU Operator has paused one node's clients, and the other node leaves the selection")
	p.kubectl("label", "node", stays.Name, client+"=paused-for-driver-upgrade")
	defer p.kubectl("label", "node", stays.Name, client+"-")
	_, err = local.Helm(t.Context(), "upgrade", cluster.Release, chart, "--reuse-values", "--values="+filepath.Join(chart, "values/gpu-operator.yaml"))
	must.Succeed(t, err)
	Eventually(t, "the agents to let go", func(context.Context) error {
		return Contains("["+p.kubectl("get", "pods", "--all-namespaces", "--selector=app.kubernetes.io/component=agent", "--output=name")+"]", "[]")
	})
	awaitTraces(t, leaves)
	awaitTraces(t, stays, "annotation", "condition", "ephemeral", "memory", "state")
	p.kubectl("label", "node", stays.Name, "--overwrite", client+"=true")
	awaitTraces(t, stays, everything...)

	t.Log("A sweep by hand spares a node that has its agent")
	_, err = local.GPUShare(t.Context(), "sweep")
	must.Succeed(t, err)
	awaitTraces(t, stays, everything...)

	t.Log("Uninstalling")
	_, err = local.Helm(t.Context(), "uninstall", cluster.Release, "--timeout=2m")
	must.Succeed(t, err)
	awaitTraces(t, stays)
	job.ExpectRoom(Main, "5Gi", "15Gi")

	t.Log("Installing again, from the packaged chart")
	// The last leader had lost the right to release it, and the next would wait for it to expire.
	must.Succeed(t, local.Client.CoordinationV1().Leases(cluster.Namespace).Delete(t.Context(), schedulerName, metav1.DeleteOptions{}))
	_, err = local.Helm(t.Context(), "package", chart, "--destination="+dir, "--version=0.0.0")
	must.Succeed(t, err)
	_, err = local.Helm(t.Context(), "install", cluster.Release, filepath.Join(dir, "gpushare-0.0.0.tgz"), "--values="+filepath.Join(dir, "values.yaml"))
	must.Succeed(t, err)

	t.Log("The late sweep, told not to wait for the kubelets, spares the new release and removes itself")
	p.kubectl("patch", "deployment", cluster.Release+"-sweep", "--namespace", cluster.Namespace, "--type=json",
		`--patch=[{"op": "replace", "path": "/spec/template/spec/containers/0/args", "value": ["--linger=1s"]}]`)
	Eventually(t, "the sweep to go", func(ctx context.Context) error {
		return local.CheckGone(ctx, "app.kubernetes.io/component in (sweep,late-sweep)")
	})
	must.Succeed(t, local.AwaitGPUShare(t.Context()))
	if card := p.Run(Pod("after").Share(60).On(stays.Name)).Expect(Main, Grant{Share: 60, Memory: 48 * GiB})[0]; card == job.card {
		t.Error("The job's card was given out again")
	}
	job.expectUndisturbed(t)
}

// awaitTraces waits until just those signs of gpushare, given in alphabetical order, are on a node.
func awaitTraces(t *testing.T, node *cluster.Node, want ...string) {
	t.Helper()
	Eventually(t, "what gpushare has on "+node.Name, func(ctx context.Context) error {
		object, err := local.Client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
		files, filesErr := node.Run(ctx, "busybox", "ls", "/var/lib", "/var/lib/kubelet/device-plugins")
		if err := errors.Join(err, filesErr); err != nil {
			return err
		}
		_, hasMemory := object.Status.Capacity[api.ResourceMemory]
		// The kubelet lists the resource for five more minutes, with none allocatable.
		shares := object.Status.Allocatable[api.ResourceShare]
		var got []string
		for trace, present := range map[string]bool{
			"annotation": object.Annotations[api.AnnotationInventory] != "",
			"condition":  slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == api.NodeDegraded }),
			"ephemeral":  slices.ContainsFunc(slices.Collect(maps.Keys(object.Status.Capacity)), api.IsEphemeral),
			"memory":     hasMemory,
			"shares":     !shares.IsZero(),
			"socket":     slices.Contains(strings.Fields(files), "gpushare.sock"),
			"state":      slices.Contains(strings.Fields(files), "gpushare"),
		} {
			if present {
				got = append(got, trace)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("it has %q, want %q", got, want)
		}
		return nil
	})
}
