package inspect

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/test/must"
)

func TestTop(t *testing.T) {
	for name, c := range map[string]struct {
		options TopOptions
		change  func(*cluster)
	}{
		"the whole cluster": {},
		"one namespace":     {options: TopOptions{Namespace: "web"}},
		"a tenant sees its own bookings": {change: func(c *cluster) {
			c.forbidden = []string{"v1/pods", "nodes", "gpushare-system/pods", "configurations"}
		}},
		"agents fill in for nodes": {change: func(c *cluster) { c.forbidden = []string{"v1/pods", "nodes"} }},
		"no right to the proxy":    {TopOptions{Nodes: []string{"b"}}, func(c *cluster) { c.forbidden = []string{"metrics"} }},
		"agents in trouble": {change: func(c *cluster) {
			c.metrics["agent-a"], c.pods[2].Status.Conditions = "<html>", nil
		}},
		"a cordoned node with failed cards": {TopOptions{Nodes: []string{"b"}}, func(c *cluster) {
			inventory, err := api.ParseInventory(c.nodes[0].Annotations)
			must.Succeed(t, err)
			inventory.Cards[0].Fault, inventory.Cards[1].Fault = "is lost", "is lost"
			c.nodes[0].Annotations[api.AnnotationInventory], c.nodes[0].Spec.Unschedulable = inventory.Encode(), true
			c.nodes[0].Status.Conditions = []corev1.NodeCondition{
				{Type: api.NodeDegraded, Status: corev1.ConditionTrue, Message: "GPU 2: MIG is enabled; GPU-b-0 is lost; GPU-b-1 is lost"},
			}
		}},
		"an init container is not counted twice": {TopOptions{Nodes: []string{"a"}}, func(c *cluster) {
			c.pods[3].Spec.InitContainers = []corev1.Container{{Name: "load", Resources: objecttest.Pod("", 70).Object().Spec.Containers[0].Resources}}
			c.pods[3].Annotations[api.AnnotationPlacement] = api.Placement{"load": {"GPU-a-0"}, "main": {"GPU-a-0"}}.Encode()
		}},
		"many nodes get a line each": {TopOptions{Limit: 9}, func(c *cluster) {
			for i := range 20 {
				node := objecttest.Node(fmt.Sprintf("%02d", i), 8).Agent(i != 19).Object()
				c.nodes, c.pods, c.metrics["agent-"+node.Name] = append(c.nodes, node), append(c.pods, agentOn(node.Name)), ""
			}
		}},
		"before install": {change: func(c *cluster) { c.nodes, c.pods = c.nodes[2:], nil }},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := busyCluster()
			if c.change != nil {
				c.change(cluster)
			}
			overview, err := cluster.client(t).Top(t.Context(), c.options)
			must.Succeed(t, err)
			wantPage(t, overview)
		})
	}
}

func TestSilentAgentsCostOnlyTheirFigures(t *testing.T) {
	c := &cluster{}
	for i := range 10 * maxScrapes {
		c.nodes, c.pods = append(c.nodes, objecttest.Node(fmt.Sprint(i), 1).Object()), append(c.pods, agentOn(fmt.Sprint(i)))
	}
	client := c.client(t)
	client.patience = 20 * time.Millisecond
	overview, err := client.Top(t.Context(), TopOptions{})
	must.Succeed(t, err)
	if len(overview.Nodes) != len(c.nodes) {
		t.Errorf("Got %d nodes of %d", len(overview.Nodes), len(c.nodes))
	}
	if !strings.Contains(fmt.Sprint(overview.Notes), "firewall") {
		t.Errorf("The notes give no cause: %q", overview.Notes)
	}
	for _, node := range overview.Nodes {
		if gpu := node.GPUs[0]; gpu.Used != nil || gpu.Booked == nil || fmt.Sprint(node.Problems) != "[use is unknown: its agent does not answer]" {
			t.Fatalf("Got %+v", node)
		}
	}
}

func TestAnUnreachablePoolDoesNotHideTheRest(t *testing.T) {
	const pool, others = 3 * maxScrapes, maxScrapes
	c := &cluster{metrics: map[string]string{}}
	for i := range pool + others {
		name := fmt.Sprintf("%03d", i)
		c.nodes, c.pods = append(c.nodes, objecttest.Node(name, 1).Object()), append(c.pods, agentOn(name))
		if i >= pool {
			c.metrics["agent-"+name] = ""
		}
	}
	client := c.client(t)
	client.patience = time.Second
	overview, err := client.Top(t.Context(), TopOptions{})
	must.Succeed(t, err)
	// A busy machine may lose some to the short patience.
	if !slices.ContainsFunc(overview.Nodes[pool:], func(node Node) bool { return len(node.Problems) == 0 }) {
		t.Error("No agent past the pool was heard")
	}
}

func TestTopReadsNodesAsKubectlDoes(t *testing.T) {
	for args, want := range map[string]string{
		"node/b":        "1 pods on [b]",
		"nodes B":       "1 pods on [b]",
		"b b":           "1 pods on [b]",
		"b,a":           "3 pods on [a b]",
		"node/a node/b": "3 pods on [a b]",
		"nodes":         "3 pods on [a b]",
		"pods":          "3 pods on [a b]",
		",":             "a node's name is empty",
		"pod trainer":   "\"pod\" cannot be a node: give names of nodes, or for one pod run `gpushare explain`",
		"ml/trainer":    "\"ml/trainer\" cannot be a node: give names of nodes, or for one pod run `gpushare explain`",
	} {
		overview, err := busyCluster().client(t).Top(t.Context(), TopOptions{Nodes: strings.Fields(args)})
		got := fmt.Sprint(err)
		if err == nil {
			var names []string
			for _, node := range overview.Nodes {
				names = append(names, node.Name)
			}
			got = fmt.Sprint(overview.Totals.Pods, " pods on ", names)
		}
		if got != want {
			t.Errorf("top %s: got %s, want %s", args, got, want)
		}
	}
}

func TestTopCutsANameOnlyToFitATerminal(t *testing.T) {
	overview, err := busyCluster().client(t).Top(t.Context(), TopOptions{})
	must.Succeed(t, err)
	for width, whole := range map[int]bool{0: true, 80: false, 100: true} {
		var out strings.Builder
		must.Succeed(t, writeText(&out, overview, width))
		if strings.Contains(out.String(), "web/inference-server-5d8f7c9b64-x2x9k") != whole {
			t.Errorf("At width %d:\n%s", width, &out)
		}
	}
}

func TestTopsJSONHasListsThatAreEmptyAndNotAbsent(t *testing.T) {
	overview, err := busyCluster().client(t).Top(t.Context(), TopOptions{Nodes: []string{"a"}})
	must.Succeed(t, err)
	var out strings.Builder
	must.Succeed(t, writeJSON(&out, overview))
	for _, list := range []string{`"containers": []`, `"waiting": []`} {
		if !strings.Contains(out.String(), list) {
			t.Errorf("No %s in:\n%s", list, &out)
		}
	}
}

func TestTopRefusesWhatItCannotShow(t *testing.T) {
	c := busyCluster()
	if _, err := c.client(t).Top(t.Context(), TopOptions{Nodes: []string{"a", "no-gpus"}}); fmt.Sprint(err) != `no node "no-gpus" has GPUs from gpushare` {
		t.Errorf("For a node with no GPUs: %v", err)
	}
	if _, err := c.client(t).Top(t.Context(), TopOptions{Selector: "!!"}); !strings.Contains(fmt.Sprint(err), `the selector "!!"`) {
		t.Errorf("For a mistyped selector: %v", err)
	}
	c.forbidden = []string{"pods"}
	if _, err := c.client(t).Top(t.Context(), TopOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("With no right to any pod: %v", err)
	}
}
