//go:build e2e

package soak

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// TestUninstallLeavesNothing is here because it takes the kubelet's five minutes.
func TestUninstallLeavesNothing(t *testing.T) {
	c, err := cluster.Start(t.Context(), cluster.Options{Nodes: 1, Containerd: *containerd})
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, c.Stop()) })
	must.Succeed(t, c.Install(t.Context(), 1))
	node, ns := c.Nodes[0], NewNamespace(t, c)
	job := ns.Run(Pod("job").Share(60).Memory("40Gi").Once().Simgpu("alloc 30Gi hold"))
	job.AwaitLog(Main, "holding")

	began := time.Now()
	_, err = c.Helm(t.Context(), "uninstall", cluster.Release)
	must.Succeed(t, err)
	t.Logf("helm uninstall returned after %s", time.Since(began).Round(time.Second))
	var left error
	if err := wait.PollUntilContextTimeout(t.Context(), 5*time.Second, 15*time.Minute, false, func(ctx context.Context) (bool, error) {
		left = c.CheckGone(ctx, "app.kubernetes.io/name=gpushare")
		return left == nil, nil
	}); err != nil {
		t.Fatal(errors.Join(err, left))
	}
	t.Logf("The sweep had removed itself after %s", time.Since(began).Round(time.Second))
	must.Succeed(t, checkUntouched(t.Context(), c, node))

	t.Log("A new kubelet neither brings the resource back nor ends the job")
	must.Succeed(t, node.RestartService(t.Context(), "kubelet"))
	ns.Run(Pod("after").Tolerant())
	must.Succeed(t, checkUntouched(t.Context(), c, node))
	job.AwaitReady()
	job.ExpectRoom(Main, "5Gi", "15Gi")
}

// checkUntouched fails if a Node or its files mention gpushare. Its list of images may: the kubelet collects those.
func checkUntouched(ctx context.Context, c *cluster.Cluster, node *cluster.Node) error {
	object, err := c.Kubectl(ctx, "get", "node", node.Name,
		"--output=jsonpath={.metadata.annotations} {.metadata.labels} {.spec} {.status.capacity} {.status.allocatable} {.status.conditions}")
	files, filesErr := node.Run(ctx, "busybox", "ls", "/var/lib", "/var/lib/kubelet/device-plugins", "/run/nri")
	if strings.Contains(strings.ToLower(object+files), "gpushare") {
		return fmt.Errorf("%s still has traces:\n%s\n%s", node.Name, object, files)
	}
	return errors.Join(err, filesErr)
}
