package monitor

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/deviceplugin/book"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/gpu"
	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
)

// steadyCards always gives the same figures, and none for a card that it does not have.
type steadyCards map[string]gpu.Usage

func (s steadyCards) Usage(uuid string, _ time.Time) (gpu.Usage, error) {
	if usage, ok := s[uuid]; ok {
		return usage, nil
	}
	return gpu.Usage{}, errors.New("lost")
}

func runningOn(t *testing.T, uuid, pod string) book.Container {
	t.Helper()
	container := book.Container{
		Name:    book.Name{Namespace: "team", Pod: pod, Container: "main"},
		Cards:   []isolation.CardGrant{{UUID: uuid, Share: 25, Memory: 2000}},
		Dir:     t.TempDir(),
		Process: book.Process{ID: pod, Cgroup: pod + ".scope"},
	}
	var err error
	container.Fence, err = isolation.Create(container.Dir, isolation.Grant{Cards: container.Cards})
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, container.Fence.Close()) })
	return container
}

func procWith(t *testing.T, cgroups map[int]string) string {
	t.Helper()
	root := t.TempDir()
	for pid, text := range cgroups {
		dir := filepath.Join(root, fmt.Sprint(pid))
		must.Succeed(t, os.Mkdir(dir, 0o700))
		must.Succeed(t, os.WriteFile(filepath.Join(dir, "cgroup"), []byte(text+"\n"), 0o600))
	}
	return root
}

func TestEachContainerHasItsOwnFigures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		containers := []book.Container{runningOn(t, "a", "busy"), runningOn(t, "a", "idle"), runningOn(t, "lost", "stranded"), runningOn(t, "a", "finished")}
		containers[3].Init, containers[3].Process = true, book.Process{}
		must.Succeed(t, os.Truncate(filepath.Join(containers[1].Dir, "ledger"), 0))
		sampler := &Sampler{
			Containers: func() []book.Container { return containers },
			Driver: steadyCards{"a": {Memory: 1999, Busy: 0.75, Processes: []gpu.Process{
				{PID: 1, Memory: 100, Busy: 0.25}, {PID: 2, Memory: 200, Busy: 0.5}, {PID: 3, Memory: 50}, {PID: 4, Memory: 999}, {PID: 5, Memory: 650},
			}}},
			ProcRoot: procWith(t, map[int]string{
				1: "0::/kubepods.slice/busy.scope",
				2: "0::/kubepods.slice/busy.scope/idle.scope", // Named after a neighbour, to no avail.
				3: "4:devices:/kubepods/idle.scope\n0::/",
				4: "0::/system.slice/display.service",
			}),
		}
		go sampler.Run(t.Context(), []string{"a", "lost"})
		time.Sleep(4 * time.Second)
		synctest.Wait()

		wantScrape(t, ContainerCollector{Containers: sampler.Containers, Samples: sampler.Samples}, "containers.prom")
		wantScrape(t, CardCollector{
			Node: "node1", DriverVersion: "580.178.04", Samples: sampler.Samples,
			Booked: func() map[string]fit.Load { return map[string]fit.Load{"a": {Share: 50, Memory: 4000}} },
			Cards: func() []api.Card {
				return []api.Card{{UUID: "a", Model: "H100", Memory: 8000}, {UUID: "lost", Model: "H100", Memory: 8000, Fault: "is lost"}}
			},
		}, "cards.prom")
	})
}

// wantScrape compares a collector's samples, without their help, with a golden file.
func wantScrape(t *testing.T, collector prometheus.Collector, golden string) {
	t.Helper()
	if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
	registry := prometheus.NewPedanticRegistry()
	must.Succeed(t, registry.Register(collector))
	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	got := slices.DeleteFunc(slices.Collect(strings.Lines(scrape.Body.String())), func(line string) bool { return line[0] == '#' })
	want, err := os.ReadFile(filepath.Join("testdata", golden))
	must.Succeed(t, err)
	if diff := cmp.Diff(slices.Collect(strings.Lines(string(want))), got); diff != "" {
		t.Error(diff)
	}
}
