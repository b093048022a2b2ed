package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/scheduler/simulate/packing"
)

const packingFiles = "--nodes testdata/nodes.csv --pods testdata/pods.csv "

func simulatePacking(t *testing.T, flags string) (string, error) {
	t.Helper()
	return execute(t, "", "simulate packing "+flags)
}

func TestSimulatePackingTable(t *testing.T) {
	plot := filepath.Join(t.TempDir(), "plot.svg")
	got, err := simulatePacking(t, packingFiles+"--policy packing,spread --plot "+plot)
	want := `12 GPUs on 4 nodes, 11 pods in order

POLICY    PODS PLACED   MULTI-GPU PLACED   UNALLOCATED AT 76.7%
packing   11 of 11      1 of 1             23.33% (2.8 GPUs)
spread    10 of 11      0 of 1             56.67% (6.8 GPUs)
`
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if svg, err := os.ReadFile(plot); strings.Count(string(svg), "<polyline") != 3 {
		t.Errorf("want a line for each policy and one for no waste: %v\n%s", err, svg)
	}
}

func TestPackingLeavesTheLeastUnallocated(t *testing.T) {
	nodes, rows := filepath.Join(t.TempDir(), "nodes.csv"), []byte("sn,cpu_milli,memory_mib,gpu,model\n")
	for i := range 30 {
		rows = fmt.Appendf(rows, "infer-%d,48000,196608,2,T4\ntrain-%[1]d,32000,262144,4,A100\n", i)
	}
	if err := os.WriteFile(nodes, rows, 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := simulatePacking(t, "--pods testdata/pods.csv --load 130% --seeds 10 --policy all --output json --nodes "+nodes)
	if err != nil {
		t.Fatal(err)
	}
	var report packing.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatal(err)
	}
	learned, bestFit, spread := report.Results[0], report.Results[1], report.Results[2]
	if learned.Unallocated >= min(bestFit.Unallocated, spread.Unallocated) || learned.Load < 130 || learned.Offered != bestFit.Offered {
		t.Errorf("packing: %+v\nbest-fit: %+v\nspread: %+v", learned, bestFit, spread)
	}
}

func TestSimulatePackingRefusals(t *testing.T) {
	for flags, want := range map[string]string{
		packingFiles + "--seeds 10":                             "add --load",
		packingFiles + "--load 1.3":                             "whole percent",
		packingFiles + "--policy fgd":                           "give packing, best-fit or spread",
		packingFiles + "--output yaml":                          "give table or json",
		packingFiles + "--plot plot.png":                        "end its name in .svg",
		packingFiles + "--placements testdata/pods.csv":         "would be overwritten",
		"--nodes testdata/pods.csv --pods testdata/nodes.csv":   "testdata/pods.csv: has no column sn, gpu, model",
		"--nodes testdata/nodes.csv --kubeconfig testdata/none": "without both --nodes and --pods",
	} {
		if _, err := simulatePacking(t, flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}

func TestSimulatePackingReadsACluster(t *testing.T) {
	cordoned := objecttest.Node("cordoned", 8).Object()
	cordoned.Spec.Unschedulable = true
	nodes := corev1.NodeList{Items: []corev1.Node{*objecttest.Node("gpus", 2).Host(8000, 1<<40).Object(), *objecttest.Node("plain", 0).Object(), *cordoned}}
	pod := func(builder *objecttest.PodBuilder, namespace string, created int64, phase corev1.PodPhase) corev1.Pod {
		object := builder.Object()
		object.Namespace, object.CreationTimestamp, object.Status.Phase = namespace, metav1.NewTime(time.Unix(created, 0)), phase
		return *object
	}
	pages := map[string]corev1.PodList{
		"": {ListMeta: metav1.ListMeta{Continue: "more"}, Items: []corev1.Pod{
			pod(objecttest.Pod("hungry", 10).Host(3000, 0), "a", 3, corev1.PodPending),
			pod(objecttest.Pod("ended", 100).On("gpus", 0), "a", 1, corev1.PodSucceeded),
			pod(objecttest.Pod("daemon", 0).Host(6000, 0).On("gpus"), "a", 1, corev1.PodRunning),
		}},
		"more": {Items: []corev1.Pod{pod(objecttest.Pod("running", 200).Host(1000, 0).On("gpus", 0, 1), "b", 2, corev1.PodRunning)}},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		list := map[string]any{"GET /api/v1/nodes": nodes, "GET /api/v1/pods": pages[r.FormValue("continue")]}[r.Method+" "+r.URL.Path]
		if err := json.NewEncoder(w).Encode(list); err != nil || list == nil {
			t.Errorf("%s %s: %v", r.Method, r.URL, err)
		}
	}))
	defer server.Close()
	t.Setenv("KUBECONFIG", os.DevNull)

	for flags, want := range map[string]string{
		"":              "pod,node,cards\nb/running,gpus,0|1\na/hungry,,\n",
		"--namespace a": "pod,node,cards\na/hungry,,\n",
	} {
		path := filepath.Join(t.TempDir(), "placements.csv")
		if out, err := simulatePacking(t, flags+" --server "+server.URL+" --placements "+path); !strings.HasPrefix(out, "2 GPUs on 1 node,") {
			t.Fatal(out, err)
		}
		got, err := os.ReadFile(path)
		if diff := cmp.Diff(want, string(got)); err != nil || diff != "" {
			t.Error(flags, err, diff)
		}
	}
}
