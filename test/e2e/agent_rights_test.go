//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func TestAgentMayWriteOnlyToItsOwnNode(t *testing.T) {
	t.Parallel()
	ns := NewNamespace(t, local)
	elsewhere := ns.Create(Pod("elsewhere").BoundTo("node2").Command("sleep", "1000"))

	config := rest.CopyConfig(local.Config)
	config.Impersonate = rest.ImpersonationConfig{
		UserName: "system:serviceaccount:" + cluster.Namespace + ":" + cluster.Release + "-agent",
		Extra:    map[string][]string{"authentication.kubernetes.io/node-name": {"node1"}},
	}
	agent, err := kubernetes.NewForConfig(config)
	must.Succeed(t, err)
	patch := func(path, field string) error {
		return agent.CoreV1().RESTClient().Patch(types.MergePatchType).AbsPath("/api/v1", path).Param("dryRun", metav1.DryRunAll).
			Body(fmt.Appendf(nil, `{"metadata":{%q:{"example.com/key":"value"}}}`, field)).Do(t.Context()).Error()
	}

	must.Succeed(t, patch("nodes/node1/status", "annotations"))
	for name, c := range map[string]struct{ path, field, refusal string }{
		"another node":            {"nodes/node2/status", "annotations", "only its own node"},
		"a pod on another node":   {"namespaces/" + ns.Name + "/pods/" + elsewhere.Name + "/status", "annotations", "only its own node"},
		"its own node's labels":   {"nodes/node1/status", "labels", "may not change labels"},
		"more than node's status": {"nodes/node1", "annotations", "cannot patch"},
	} {
		if err := Contains(fmt.Sprint(patch(c.path, c.field)), c.refusal); err != nil {
			t.Errorf("Patching %s: %v", name, err)
		}
	}
}
