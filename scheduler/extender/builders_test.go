package extender

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/scheduler/objecttest"
)

type (
	nodes = []*objecttest.NodeBuilder
	pods  = []*objecttest.PodBuilder
)

func node(name string, gpus int) *objecttest.NodeBuilder { return objecttest.Node(name, gpus) }

func pod(name string, share int) *objecttest.PodBuilder { return objecttest.Pod(name, share) }

func prefersSpread(pod *corev1.Pod) {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{WhenUnsatisfiable: corev1.ScheduleAnyway}}
}

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
