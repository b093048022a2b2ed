package packing

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpushare.io/gpushare/scheduler/placement"
	"gpushare.io/gpushare/test/must"
)

const (
	nodeHeader = "sn,cpu_milli,memory_mib,gpu,model\n"
	podHeader  = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,gpu_memory_mib\n"
	twoNodes   = nodeHeader + "small,8000,32768,1,T4\nbig,64000,262144,2,A100\n"
)

func experiment(t *testing.T, nodes, pods string) (Experiment, error) {
	t.Helper()
	nodesPath, podsPath := filepath.Join(t.TempDir(), "nodes.csv"), filepath.Join(t.TempDir(), "pods.csv")
	must.Succeed(t, os.WriteFile(nodesPath, []byte(nodes), 0o600))
	must.Succeed(t, os.WriteFile(podsPath, []byte(podHeader+pods), 0o600))
	e := Experiment{Policies: []placement.Policy{placement.BestFit}}
	var nodesErr, podsErr error
	e.Nodes, nodesErr = ReadNodes(nodesPath)
	e.Pods, _, podsErr = ReadPods(podsPath)
	return e, errors.Join(nodesErr, podsErr)
}

func TestPlacements(t *testing.T) {
	for name, test := range map[string]struct {
		nodes, pods string
		stock       bool
		want        string
		unallocated float64
	}{
		"a refused pod has no node, and later ones go on": {
			nodes: twoNodes, pods: "a,1,1,2,1000\nb,1,1,2,1000\nc,1,1,1,400\n",
			want: "a,big,0|1\nb,,\nc,small,0\n", unallocated: 20,
		},
		"CPU and host memory count": {
			nodes: twoNodes, pods: "a,9000,1,1,1000\nb,1,40000,1,1000\nc,9000,1,1,1000\n",
			want: "a,big,0\nb,big,1\nc,,\n", unallocated: 33.333,
		},
		"models are whole words": {
			nodes: twoNodes, pods: "a,1,1,1,1000,A10\nb,1,1,1,1000,a100|V100|V100\n",
			want: "a,,\nb,big,0\n", unallocated: 66.667,
		},
		"a part of a percent is rounded up": {
			nodes: nodeHeader + "n,8000,32768,1,T4\n", pods: "a,1,1,1,501\nb,1,1,1,499\n",
			want: "a,n,0\nb,,\n", unallocated: 49,
		},
		"GPU memory counts where both files give it": {
			nodes: "sn,cpu_milli,memory_mib,gpu,model,gpu_memory_mib\nn,8000,32768,1,T4,16000\n", pods: "a,1,1,1,100,,9000\nb,1,1,1,100,,9000\nc,1,1,1,400\n",
			want: "a,n,0\nb,,\nc,n,0\n", unallocated: 50,
		},
		"the policy places a pod with no GPU": {nodes: twoNodes, pods: "a,4000,1,0,0\n", want: "a,small,\n", unallocated: 100},
		"the default scheduler takes the least allocated node": {
			nodes: twoNodes, pods: "a,4000,1,0,0\n", stock: true, want: "a,big,\n", unallocated: 100,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, err := experiment(t, test.nodes, test.pods)
			must.Succeed(t, err)
			e.StockCPUOnly = test.stock
			result, err := e.Run(t.Context(), nil)
			must.Succeed(t, err)
			var got strings.Builder
			must.Succeed(t, result.WritePlacements(&got))
			if diff := cmp.Diff("pod,node,cards\n"+test.want, got.String()); diff != "" {
				t.Error(diff)
			}
			if got := result.Results[0].Unallocated; got != test.unallocated {
				t.Errorf("%v%% is unallocated, want %v%%", got, test.unallocated)
			}
		})
	}
}

func TestRefusedInput(t *testing.T) {
	for name, test := range map[string]struct {
		nodes, pods string
		load, seeds int
		want        string
	}{
		"a node named twice":           {nodes: twoNodes + "big,1,1,1,T4\n", want: `line 4: sn: "big" is empty or used twice`},
		"a share with no GPU count":    {nodes: twoNodes, pods: "a,1,1,0,500\n", want: "line 2: num_gpu is 0 and gpu_milli is 500"},
		"more than a GPU on each card": {nodes: twoNodes, pods: "a,1,1,2,2000\n", want: `gpu_milli: "2000" is not a whole number from 0 to 1000`},
		"cards of unknown size":        {nodes: twoNodes, pods: "a,1,1,1,500,,4000\n", want: `node "small" needs a gpu_memory_mib`},
		"no GPUs":                      {nodes: nodeHeader + "n,1,1,0,\n", pods: "a,1,1,1,500\n", want: "no node has a healthy GPU"},
		"no pods":                      {nodes: twoNodes, want: "no pods"},
		"a load that no copies reach":  {nodes: twoNodes, pods: "a,1,1,0,0\n", load: 130, seeds: 1, want: "no pod asks for a GPU"},
		"too much load":                {nodes: twoNodes, pods: "a,1,1,1,500\n", load: 1001, seeds: 1, want: "from 1 to 1000"},
		"no seeds":                     {nodes: twoNodes, pods: "a,1,1,1,500\n", load: 130, want: "0 seeds is out of range"},
	} {
		t.Run(name, func(t *testing.T) {
			e, err := experiment(t, test.nodes, test.pods)
			if e.Load, e.Seeds = test.load, test.seeds; err == nil {
				_, err = e.Run(t.Context(), nil)
			}
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestAtLoad(t *testing.T) {
	e, err := experiment(t, twoNodes, "a,1,1,1,300\nb,1,1,1,300\nc,1,1,1,300\nd,1,1,1,300\ne,1,1,1,300\n")
	must.Succeed(t, err)
	names := func(load int, seed uint64) []string {
		var names []string
		for _, pod := range AtLoad(e.Pods, e.Nodes, load, seed) {
			names = append(names, pod.Name)
		}
		return names
	}
	if got := names(25, 1); len(got) != 3 {
		t.Errorf("75 shares take 3 pods, got %v", got)
	}
	got := names(130, 1)
	if diff := cmp.Diff([]string{"a", "b", "c", "d", "e"}, slices.Sorted(slices.Values(got[:5]))); diff != "" {
		t.Errorf("every pod comes before the copies: %s", diff)
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(got))); len(got) != 13 || len(distinct) != 13 {
		t.Errorf("390 shares take 13 pods of different names, got %v", got)
	}
	if !slices.Equal(got, names(130, 1)) || slices.Equal(got, names(130, 2)) {
		t.Error("the seed, and nothing else, must decide the order")
	}
}

func TestDeparturesFreeTheirCards(t *testing.T) {
	e, err := experiment(t, nodeHeader+"n,8000,32768,1,T4\n", "a,1,1,1,1000\nb,1,1,1,500\nc,1,1,1,500\n")
	must.Succeed(t, err)
	e.Pods[0].Stay = 50
	outcome, err := Run{Nodes: e.Nodes, Pods: e.Pods}.Play(t.Context(), func(float64) {})
	must.Succeed(t, err)
	got := []any{outcome.Places[1].Node, outcome.Places[2].Node, outcome.Unallocated[150], outcome.Final}
	if diff := cmp.Diff([]any{"", "n", 0.0, 50.0}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLaterPodsChangeNoEarlierPlace(t *testing.T) {
	e, err := experiment(t, twoNodes+"c,16000,65536,4,T4\n", "a,6000,1,1,300\nb,1000,1,1,650\nc,1,1,2,1000\nd,9000,1,1,200,T4\ne,2000,1,0,0\n")
	must.Succeed(t, err)
	play := func(pods []Pod) []Place {
		outcome, err := Run{Nodes: e.Nodes, Pods: pods, Policy: placement.Packing}.Play(t.Context(), func(float64) {})
		must.Succeed(t, err)
		return outcome.Places
	}
	pods := AtLoad(e.Pods, e.Nodes, 200, 1)
	all := play(pods)
	for count := range pods {
		if diff := cmp.Diff(all[:count], play(pods[:count])); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestCancel(t *testing.T) {
	e, err := experiment(t, twoNodes, "a,1,1,1,300\n")
	must.Succeed(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := e.Run(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
