//go:build e2e

package soak

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// A process at rest may differ by this much: the Go runtime returns memory slowly, and connections come and go.
const (
	spareKibibytes   = 8 << 10
	spareDescriptors = 3
)

// atRest is the cluster with only its residents: pods that run from before the first fault until after the last.
type atRest struct {
	residents []string
	files     []string
}

func (s *soak) settleResidents() atRest {
	var rest atRest
	for _, node := range s.Nodes {
		for i, ask := range []Ask{{GPUs: 1, Share: 30}, {GPUs: 1, Share: 10, Memory: 20 * GiB}} {
			j := job{name: fmt.Sprint("resident", i, node.Name), members: 1, ask: ask, ending: deletedWhileRunning, intrudes: node.Name}
			pods := s.podsOf(j, 0)
			ctx, cancel := context.WithTimeout(s.t.Context(), stalled)
			err := s.attempt(ctx, j, pods)
			cancel()
			must.Succeed(s.t, err)
			rest.residents = append(rest.residents, pods[0].Name)
		}
	}
	slices.Sort(rest.residents)
	var err error
	rest.files, err = stateFiles(s.Cluster)
	must.Succeed(s.t, err)
	return rest
}

// awaitRest waits until the API server, the kernel and the state disks all show just the residents. No pod is ever restarted.
func (s *soak) awaitRest(want atRest) map[string]footprint {
	must.Succeed(s.t, s.AwaitGPUShare(s.t.Context()))
	Eventually(s.t, "only the residents to be left", func(ctx context.Context) error {
		pods, err := s.pods.List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"})
		if err != nil {
			return err
		}
		var listed, alive []string
		for _, pod := range pods.Items {
			listed = append(listed, pod.Name)
		}
		for _, node := range s.Nodes {
			for _, tenant := range tenantsOf(node) {
				alive = append(alive, tenant.Pod)
			}
		}
		slices.Sort(alive)
		files, err := stateFiles(s.Cluster)
		if diff := cmp.Diff([][]string{want.residents, want.residents, want.files}, [][]string{listed, alive, files}); diff != "" {
			return fmt.Errorf("running pods, live processes and state files (-want +got):\n%s", diff)
		}
		return err
	})
	held, err := footprints(s.Cluster)
	must.Succeed(s.t, err)
	return held
}

func (s *soak) expectFlat(before, after map[string]footprint) {
	if len(before) == 0 {
		s.t.Error("No process of gpushare was found")
	}
	for _, process := range slices.Sorted(maps.Keys(before)) {
		was := before[process]
		is, alive := after[process]
		s.t.Logf("%s: %.1f to %.1f MiB of its own, %d to %d descriptors",
			process, float64(was.kibibytes)/1024, float64(is.kibibytes)/1024, was.descriptors, is.descriptors)
		switch {
		case !alive:
			s.t.Errorf("%s has ended, and no fault killed it", process)
		case is.kibibytes > was.kibibytes+spareKibibytes || is.descriptors > was.descriptors+spareDescriptors:
			s.t.Errorf("%s has grown", process)
		}
	}
}
