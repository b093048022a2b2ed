//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func ephemeralResource(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: gpushare.io/v1alpha1, kind: EphemeralResource, metadata: {name: %s}, spec: {%s}}\n", name, spec)
}

func (p project) setCapacity(name string, capacity int) {
	p.t.Helper()
	p.kubectl("patch", "ephemeralresource", name, "--type=merge", fmt.Sprintf(`--patch={"spec": {"capacity": %d}}`, capacity))
}

// awaitOffers waits until the resource is in the capacity and allocatable of just those nodes.
func (p project) awaitOffers(name string, want map[string]int64) {
	p.t.Helper()
	Eventually(p.t, "the nodes to offer "+name, func(ctx context.Context) error {
		nodes, err := local.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		capacity, allocatable := map[string]int64{}, map[string]int64{}
		for _, node := range nodes.Items {
			if amount, ok := node.Status.Capacity[api.EphemeralName(p.Name, name)]; ok {
				capacity[node.Name] = amount.Value()
			}
			if amount, ok := node.Status.Allocatable[api.EphemeralName(p.Name, name)]; ok {
				allocatable[node.Name] = amount.Value()
			}
		}
		if diff := cmp.Diff([]map[string]int64{want, want}, []map[string]int64{capacity, allocatable}, cmpopts.EquateEmpty()); diff != "" {
			return errors.New("capacity and allocatable (-want +got):\n" + diff)
		}
		return nil
	})
}

// awaitStatus waits for "NODES USED REASON".
func (p project) awaitStatus(name, want string) {
	p.t.Helper()
	Eventually(p.t, "the status of "+name, func(ctx context.Context) error {
		kind := api.EphemeralResources()
		var resource api.EphemeralResource
		raw, err := local.Client.CoreV1().RESTClient().Get().AbsPath("/apis", kind.Group, kind.Version, "namespaces", p.Name, kind.Resource, name).DoRaw(ctx)
		if err := errors.Join(err, json.Unmarshal(raw, &resource)); err != nil || len(resource.Status.Conditions) == 0 {
			return errors.Join(err, errors.New("it has none"))
		}
		return Contains(fmt.Sprint(resource.Status.Nodes, resource.Status.Used, " ", resource.Status.Conditions[0].Reason), want)
	})
}

func TestEphemeralResourceExpiresAndLeavesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	must.Succeed(t, p.tryApply(ephemeralResource("brief", "capacity: 3, nodeName: node1, ttl: 1h")))
	p.awaitOffers("brief", map[string]int64{"node1": 3})
	p.kubectl("patch", "ephemeralresource", "brief", "--type=merge", `--patch={"spec": {"ttl": "3s"}}`)
	p.awaitOffers("brief", nil)
	p.kubectl("wait", "--for=delete", "ephemeralresource/brief")
}

func TestEphemeralResourcesAreRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	var many strings.Builder
	for i := range api.MaxEphemeralResourcesPerNamespace + 1 {
		many.WriteString(ephemeralResource(fmt.Sprint("r", i), "capacity: 1, nodeName: absent"))
	}
	must.Succeed(t, Contains(fmt.Sprint(p.tryApply(
		ephemeralResource("nowhere", "capacity: 1")+
			ephemeralResource("twice", "capacity: 1, nodeName: node1, pod: cache")+
			ephemeralResource("negative", "capacity: -1, nodeName: node1")+
			ephemeralResource("days", "capacity: 1, nodeName: node1, ttl: 2d")+
			ephemeralResource(strings.Repeat("long", 16), "capacity: 1, nodeName: node1")+
			many.String())),
		`"nowhere" is invalid`, `"twice" is invalid`, "exactly one of nodeName", "greater than or equal to 0", "such as 90s", "at most 63 characters",
		"a namespace may have 64"))
	if names := strings.Fields(p.kubectl("get", "ephemeralresources", "--output=name")); len(names) != api.MaxEphemeralResourcesPerNamespace {
		t.Errorf("%d were accepted, want %d", len(names), api.MaxEphemeralResourcesPerNamespace)
	}
}

// A kubelet that starts admits its running pods again, and ends those for which its node's status has too little.
func TestLoweringAnEphemeralResourceHarmsNoPodAcrossAKubeletRestart(t *testing.T) {
	onOneRuntime(t)
	p, node := newProject(t), local.Nodes[0]
	names := []string{"lowered", "zeroed", "deleted"}
	requesting := func(pod *PodBuilder) *PodBuilder {
		for _, name := range names {
			pod.Limit(api.EphemeralName(p.Name, name), "1")
		}
		return pod
	}
	holder := func(name string) *PodBuilder {
		return requesting(requesting(Pod(name).Tolerant().Once()).InitContainer("init"))
	}
	var manifest strings.Builder
	for _, name := range names {
		manifest.WriteString(ephemeralResource(name, "capacity: 2, nodeName: "+node.Name))
	}
	must.Succeed(t, p.tryApply(manifest.String()))
	pods := p.CreateAll(holder("first"), holder("second"))
	for _, pod := range pods {
		pod.AwaitReady()
	}

	p.setCapacity("lowered", 1)
	p.setCapacity("zeroed", 0)
	p.kubectl("delete", "ephemeralresource", "deleted")
	for _, name := range names {
		p.awaitOffers(name, nil)
	}
	must.Succeed(t, restartKubelet(t.Context(), node))
	must.Succeed(t, local.AwaitGPUShare(t.Context()))
	// The kubelet has been through the old pods once it runs a new one.
	p.Run(Pod("later").Tolerant().On(node.Name))
	for _, pod := range pods {
		if status := pod.AwaitReady().Status; status.Phase != corev1.PodRunning || status.ContainerStatuses[0].RestartCount != 0 {
			t.Errorf("Pod %s was disturbed: %+v", pod.Name, status)
		}
	}

	pods[0].Delete()
	p.awaitOffers("lowered", map[string]int64{node.Name: 1})
}
