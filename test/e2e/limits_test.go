//go:build e2e

package e2e

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func TestEveryProcessOfAContainerSharesOneBudget(t *testing.T) {
	t.Parallel()
	pod := NewNamespace(t, local).Run(Pod("p").Share(25).Simgpu("alloc 12Gi hold"))
	pod.AwaitLog(Main, "ok\nholding")

	for name, start := range map[string]string{
		"as it is":                      "",
		"with no environment":           "env -i",
		"with our variables overridden": "GPUSHARE_FENCE=/tmp GPUSHARE_SHARE=100 GPUSHARE_MEMORY_BYTES=85899345920 LD_PRELOAD=",
		"as another user":               "nsenter -S 1234 -G 1234",
	} {
		if got := pod.Shell(Main, start+" /bin/simgpu alloc 12Gi alloc 6Gi"); got != "out of memory\nok" {
			t.Errorf("A second process %s, asking for 12Gi and 6Gi of the 7Gi left, was told %q", name, got)
		}
	}
}

func TestContainerIsToldWhyItHasNoContext(t *testing.T) {
	t.Parallel()
	pod := NewNamespace(t, local).Run(Pod("p").Share(5).Memory("256Mi").Simgpu("alloc 1Mi hold"))
	pod.AwaitLog(Main, "out of memory")
	pod.AwaitEvent("context", "256Mi")
}

func TestPrivilegedContainerIsFencedEvenOnAWholeGPU(t *testing.T) {
	t.Parallel()
	NewNamespace(t, local).Run(Pod("p").Share(100).Security(corev1.SecurityContext{Privileged: new(true)})).
		Expect(Main, Grant{Share: 100, Memory: CardMemory})
}

// NVIDIA's CUDA images set NVIDIA_VISIBLE_DEVICES=all, which its runtime answers with every card.
func TestPodThatAsksForNoGPUGetsNone(t *testing.T) {
	t.Parallel()
	cuda, err := local.Busybox("localhost/all-devices:1")
	must.Succeed(t, err)
	cuda.Config.Env = append(cuda.Config.Env, "NVIDIA_VISIBLE_DEVICES=all")
	must.Succeed(t, local.LoadImages(t.Context(), cuda))

	for _, pod := range NewNamespace(t, local).CreateAll(
		Pod("no-request").Image(cuda.Name).Tolerant(),
		Pod("request-of-zero").Image(cuda.Name).Tolerant().Share(0),
	) {
		expectNoGPU(t, pod.View(Main))
	}
}

func expectNoGPU(t *testing.T, got View) {
	t.Helper()
	if diff := cmp.Diff(View{VisibleDevices: "void", Totals: map[string]int64{}}, got); diff != "" {
		t.Errorf("What a container with no request sees (-want +got):\n%s", diff)
	}
}
