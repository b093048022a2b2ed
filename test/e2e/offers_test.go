//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/gpu/simulated"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func TestFailedCardLeavesServiceUntilItRecovers(t *testing.T) {
	onOneRuntime(t)
	const fallenOffTheBus = 79
	node := local.Nodes[1]
	ns := NewNamespace(t, local)
	inventory, err := node.Inventory(t.Context())
	must.Succeed(t, err)
	failed := inventory.Cards[0].UUID

	must.Succeed(t, simulated.SetCondition(node.DriverRoot(), failed, simulated.Broken))
	must.Succeed(t, simulated.ReportXid(node.DriverRoot(), failed, fallenOffTheBus))
	awaitShares(t, node, 700)
	agent, err := local.Agent(t.Context(), node.Name)
	must.Succeed(t, err)
	log, err := local.Kubectl(t.Context(), "--namespace", cluster.Namespace, "logs", agent.Name)
	if err != nil || strings.Contains(log, "which tokens pods hold") {
		t.Errorf("The agent cannot reach the kubelet's list of devices (error: %v):\n%s", err, log)
	}

	seven := ns.Run(Pod("seven").Share(700).On(node.Name))
	if _, given := seven.View(Main).Totals[failed]; given {
		t.Errorf("The failed card %s was given out", failed)
	}
	eighth := ns.Create(Pod("eighth").Share(100).On(node.Name))
	eighth.AwaitEvent("FailedScheduling")

	must.Succeed(t, simulated.SetCondition(node.DriverRoot(), failed, simulated.Healthy))
	eighth.AwaitReady()
	if card := eighth.Expect(Main, Grant{Share: 100, Memory: CardMemory, Unfenced: true})[0]; card != failed {
		t.Errorf("The waiting pod got %s, want the repaired card %s", card, failed)
	}
}

func awaitShares(t *testing.T, node *cluster.Node, want int64) {
	t.Helper()
	Eventually(t, fmt.Sprint(node.Name, " to offer ", want, " shares"), func(ctx context.Context) error {
		object, err := local.Client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
		if shares := object.Status.Allocatable[api.ResourceShare]; err == nil && shares.Value() != want {
			return fmt.Errorf("it offers %s", &shares)
		}
		return err
	})
}

func TestNodeOffersNothingWhileAnotherPluginOffersItsCards(t *testing.T) {
	onOneRuntime(t)
	node := local.Nodes[1]
	advertise := func(count string) {
		patch := fmt.Appendf(nil, `{"status":{"capacity":{%q:%s},"allocatable":{%[1]q:%s}}}`, api.ResourceGPU, count)
		_, err := local.Client.CoreV1().Nodes().PatchStatus(context.WithoutCancel(t.Context()), node.Name, patch)
		must.Succeed(t, err)
	}
	pod := func() *Workload {
		advertise(`"8"`)
		defer advertise("null")
		awaitShares(t, node, 0)
		reason, err := local.Kubectl(t.Context(), "describe", "node", node.Name)
		must.Succeed(t, errors.Join(err, Contains(reason, "take the other device plugin")))
		pod := NewNamespace(t, local).Create(Pod("p").Share(10).On(node.Name))
		pod.AwaitEvent("FailedScheduling")
		return pod
	}()
	pod.AwaitReady()
	awaitShares(t, node, gpusPerNode*api.WholeGPU)
}
