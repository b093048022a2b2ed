//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpushare.io/gpushare/inspect"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
)

func TestTopAndExplainShowWhatPodsDo(t *testing.T) {
	t.Parallel()
	ns := NewNamespace(t, local)
	ns.CreateAll(
		Pod("roomy").Share(50).Simgpu("alloc 8Gi sleep 3 free alloc 2Gi busy 100 0"),
		Pod("cramped").Share(10).Simgpu("alloc 1Gi alloc 9Gi hold"),
		Pod("huge").Share(10).Memory("100Gi"),
	)
	Eventually(t, "top", func(ctx context.Context) error {
		return checkTop(ctx, ns, map[string]inspect.Container{
			"roomy":   {Booked: inspect.Amount{Shares: 50, Memory: 40 * GiB}, Used: &inspect.Amount{Shares: 1, Memory: 2*GiB + contextBytes}},
			"cramped": {Booked: inspect.Amount{Shares: 10, Memory: 8 * GiB}, Used: &inspect.Amount{Memory: GiB + contextBytes}, Denied: 1},
		})
	})
	awaitOutput(t, "explain "+ns.Name+"/roomy", "runs on node", "50% guaranteed", "40Gi at most. Uses 2.5Gi now. Peak 8.5Gi", "nvidia.com/gpushare-memory: 11Gi")
	awaitOutput(t, "explain cramped -n "+ns.Name, "1 allocation past the limit", "nvidia.com/gpushare-memory: 16Gi", "GPUMemoryDenied")
	awaitOutput(t, "explain pod/huge -n "+ns.Name, "has waited", "On node1, node2: needs 100Gi of GPU memory on one GPU, the node's hold 80Gi")

	// A tenant sees bookings. A viewer sees use too.
	user := " --as=" + ns.Name + " -n " + ns.Name
	kubectl(t, ns.Name, "create", "rolebinding", "tenant", "--clusterrole=view", "--user="+ns.Name)
	awaitOutput(t, "top -A"+user, "Only namespace "+ns.Name, "?/50", "huge for 10 shares", "Use is unknown", "metrics.viewers")
	awaitOutput(t, "explain roomy"+user, "50% of the GPU's at most", "Use is unknown")
	kubectl(t, cluster.Namespace, "create", "rolebinding", ns.Name, "--role=gpushare-viewer", "--user="+ns.Name)
	awaitOutput(t, "explain roomy"+user, "40Gi at most. Uses 2.5Gi now")
	kubectl(t, ns.Name, "create", "clusterrolebinding", ns.Name, "--clusterrole=gpushare-viewer", "--user="+ns.Name)
	awaitOutput(t, "top -A"+user, "on 16 GPUs of 2 nodes", ns.Name+"/cramped", "1.5/8.0")
}

// checkTop compares only whether a container computes, not how much.
func checkTop(ctx context.Context, ns *Namespace, want map[string]inspect.Container) error {
	out, err := local.GPUShare(ctx, "top", "--namespace", ns.Name, "--output=json")
	if err != nil {
		return err
	}
	var overview inspect.Overview
	if err := json.Unmarshal([]byte(out), &overview); err != nil {
		return err
	}
	got := map[string]inspect.Container{}
	for _, node := range overview.Nodes {
		for _, gpu := range node.GPUs {
			for _, c := range gpu.Containers {
				if c.Used != nil {
					c.Used.Shares = min(c.Used.Shares, 1)
				}
				got[c.Pod] = inspect.Container{Booked: c.Booked, Used: c.Used, Denied: c.Denied}
			}
		}
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(inspect.Container{})); diff != "" {
		return fmt.Errorf("(-want +got):\n%s\n%s", diff, out)
	}
	return nil
}

func TestDoctorPassesAWorkingCluster(t *testing.T) {
	t.Parallel()
	awaitOutput(t, "doctor", "with NRI on (node1, node2)", "The GPUs are simulated", "The agent is ready (node1, node2)",
		"and one leads", "A trial pod was admitted", "0 failures, 1 warning, 0 unknown")
}

// awaitOutput runs gpushare until it succeeds and prints each phrase, however that is wrapped.
func awaitOutput(t *testing.T, args string, phrases ...string) {
	t.Helper()
	var out string
	Eventually(t, "gpushare "+args, func(ctx context.Context) (err error) {
		if out, err = local.GPUShare(ctx, strings.Fields(args)...); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return Contains(strings.Join(strings.Fields(out), " "), phrases...)
	})
	t.Logf("gpushare %s\n%s", args, out)
}
