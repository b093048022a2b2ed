//go:build e2e

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/deployments/image"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// runExample applies a file of deployments/examples, changing only its namespace and the name of its image.
func runExample(t *testing.T, name string) project {
	t.Helper()
	manifest, err := os.ReadFile(filepath.Join(local.Checkout, "deployments/examples", name+".yaml"))
	must.Succeed(t, err)
	p := newProject(t)
	must.Succeed(t, p.tryApply(strings.NewReplacer("busybox:1.37", cluster.BusyboxImage, "default.ephemeral", p.Name+".ephemeral").Replace(string(manifest))))
	return p
}

func TestExampleGang(t *testing.T) {
	t.Parallel()
	expectTogether(t, runExample(t, "gang").awaitSucceeded(4))
}

func TestExampleBesideAPod(t *testing.T) {
	t.Parallel()
	p := runExample(t, "beside-a-pod")
	pods := p.awaitPods("the cache to be bound", func(pods []corev1.Pod) error {
		if len(pods) == 0 || pods[0].Name != "cache" || pods[0].Spec.NodeName == "" {
			return errors.New("it is not")
		}
		return nil
	})
	p.awaitSpread(map[string]int{pods[0].Spec.NodeName: 3})

	must.Succeed(t, p.Pods.Delete(t.Context(), "cache", metav1.DeleteOptions{}))
	p.awaitOffers("beside-cache", nil)
	p.awaitStatus("beside-cache", "0 2 NoPod")
}

func TestExampleAntiAffinity(t *testing.T) {
	t.Parallel()
	p := runExample(t, "anti-affinity")
	p.awaitSpread(map[string]int{"node1": 1, "node2": 1, "": 1})
	p.awaitStatus("one-per-node", "2 2 OnNodes")
}

func TestExampleEvenSpread(t *testing.T) {
	t.Parallel()
	p := runExample(t, "even-spread")
	p.awaitSpread(map[string]int{"node1": 1, "node2": 1, "": 2})
	p.setCapacity("spread", 2)
	p.awaitSpread(map[string]int{"node1": 2, "node2": 2})
}

func TestExampleReleasedQueue(t *testing.T) {
	t.Parallel()
	p := runExample(t, "released-queue")
	p.awaitStatus("night-batch", "2 0 NoCapacity")
	p.awaitSpread(map[string]int{"": 3})
	p.setCapacity("night-batch", 1)
	p.awaitSucceeded(3)
}

func TestExampleRunAfter(t *testing.T) {
	t.Parallel()
	onOneRuntime(t)
	must.Succeed(t, local.LoadImages(t.Context(), image.New("registry.k8s.io/kubectl:v1.34.3").AddProgram("/usr/local/bin/kubectl", local.Tool("kubectl"))))
	pods := runExample(t, "run-after").awaitSucceeded(2)
	prepared, started := pods[0].Status.InitContainerStatuses[0].State.Terminated.FinishedAt, pods[1].Status.StartTime
	if started.Before(&prepared) {
		t.Errorf("Pod train reached its node at %s, and the work of prepare ended at %s", started, prepared)
	}
}

func TestExampleTeamNodes(t *testing.T) {
	t.Parallel()
	p := runExample(t, "team-nodes")
	p.awaitStatus("team-node", "0 0 NoNode")
	p.awaitSpread(map[string]int{"": 1})

	p.kubectl("label", "node", "node2", "example.com/team=vision")
	p.awaitSpread(map[string]int{"node2": 1})
	NewNamespace(t, local).ExpectRefused(Pod("outsider").Limit(api.EphemeralName(p.Name, "team-node"), "1"), "only the EphemeralResources of its own namespace")

	p.kubectl("label", "node", "node2", "example.com/team-")
	p.awaitOffers("team-node", nil)
	p.awaitSpread(map[string]int{"node2": 1})
}
