//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "gpushare.io/gpushare/test/fixture"
)

// project is a namespace that a test fills with manifests.
type project struct {
	*Namespace
	t *testing.T
}

func newProject(t *testing.T) project {
	t.Helper()
	onOneRuntime(t)
	p := project{NewNamespace(t, local), t}
	// Controllers go first, or they would replace the pods that the namespace's own cleanup deletes.
	t.Cleanup(func() {
		p.kubectl("delete", "deployments,replicasets,jobs,ephemeralresources", "--all", "--wait=false")
	})
	return p
}

func (p project) kubectl(args ...string) string {
	p.t.Helper()
	return kubectl(p.t, p.Name, args...)
}

func (p project) tryApply(manifest string) error {
	apply := local.KubectlCommand(p.t.Context(), "--namespace", p.Name, "create", "--validate=false", "--filename=-")
	apply.Stdin = strings.NewReader(manifest)
	if out, err := apply.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// awaitPods returns the pods, but for those being deleted, once they pass a check.
func (p project) awaitPods(what string, check func([]corev1.Pod) error) (pods []corev1.Pod) {
	p.t.Helper()
	Eventually(p.t, what, func(ctx context.Context) error {
		list, err := p.Pods.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		pods = slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
		return check(pods)
	})
	return pods
}

// awaitSpread waits until each node has that many pods. Under "" are those that a scheduler has tried and refused.
func (p project) awaitSpread(want map[string]int) {
	p.t.Helper()
	p.awaitPods("the pods to be on their nodes", func(pods []corev1.Pod) error {
		got := map[string]int{}
		for _, pod := range pods {
			if pod.Spec.NodeName != "" || len(pod.Status.Conditions) > 0 {
				got[pod.Spec.NodeName]++
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return errors.New("pods by node (-want +got):\n" + diff)
		}
		return nil
	})
}

func (p project) awaitSucceeded(count int) []corev1.Pod {
	p.t.Helper()
	return p.awaitPods("the pods to succeed", func(pods []corev1.Pod) error {
		if len(pods) != count || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodSucceeded }) {
			return fmt.Errorf("there are %d, and not %d that have all succeeded", len(pods), count)
		}
		return nil
	})
}
