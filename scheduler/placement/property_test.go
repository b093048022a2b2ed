package placement

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
)

func drawCards(t *rapid.T) []api.Card {
	cards := paired(rapid.IntRange(0, 4).Draw(t, "cards"))
	for i := range cards {
		cards[i].Model = rapid.SampledFrom([]string{"H100", "H100", "T4"}).Draw(t, "model")
		cards[i].Memory = rapid.SampledFrom([]int64{80 * gibibyte, 16*gibibyte - 7}).Draw(t, "memory")
		cards[i].Fault = rapid.SampledFrom([]string{"", "", "", "Xid 79"}).Draw(t, "fault")
		cards[i].WholeOnly = rapid.SampledFrom([]string{"", "", "", "unified memory"}).Draw(t, "wholeOnly")
	}
	return cards
}

func drawPod(t *rapid.T) *Pod {
	group := rapid.SampledFrom([]string{"", "x", "y"})
	p := &Pod{Host: host(rapid.Int64Range(0, 9).Draw(t, "cores"), 1), Owner: group.Draw(t, "owner"), Gang: group.Draw(t, "gang")}
	p.Request.Models = rapid.SampledFrom([]api.Models{nil, nil, {"T4"}}).Draw(t, "models")
	for i := range rapid.IntRange(0, 3).Draw(t, "containers") {
		p.Request.Containers = append(p.Request.Containers, api.ContainerRequest{
			Name:     strconv.Itoa(i),
			Lifetime: rapid.SampledFrom([]api.Lifetime{api.App, api.Sidecar, api.Init}).Draw(t, "lifetime"),
			GPUs:     rapid.SampledFrom([]int{1, 1, 2}).Draw(t, "gpus"),
			Share:    rapid.OneOf(rapid.IntRange(1, 100), rapid.SampledFrom([]int{25, 50, 100})).Draw(t, "share"),
			Memory:   rapid.SampledFrom([]int64{0, 0, 8, 40}).Draw(t, "gibibytes") * gibibyte,
		})
	}
	return p
}

// fitsPlainly uses none of the summaries that make a decision quick.
func fitsPlainly(p *Pod, node *Node) bool {
	cards := slices.Clone(node.Cards())
	for _, other := range node.bookings {
		if p.Gang != "" && other.pod.Gang == p.Gang {
			for _, index := range slices.Concat(fit.Resolve(other.pod.Request, other.placement, cards)...) {
				cards[index].Fault = "taken"
			}
		}
	}
	_, err := fit.Place(p.Request, cards, fit.BestFit)
	return err == nil
}

func checkOffer(t *rapid.T, c *Cluster, p *Pod, nodes []*Node) (*Node, api.Placement) {
	want := slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !fitsPlainly(p, n) })
	if got := c.Fitting(p, nodes); !slices.Equal(got, want) {
		t.Fatalf("Fitting gives %d nodes, want %d", len(got), len(want))
	}
	refused := 0
	for _, refusal := range c.Explain(p, nodes) {
		if refused += len(refusal.Nodes); refusal.Reason == nil {
			t.Fatal("a refusal has no reason")
		}
	}
	if refused != len(nodes)-len(want) {
		t.Fatalf("%d nodes are explained, and %d of %d fit", refused, len(want), len(nodes))
	}
	node, placement, ok := c.Choose(p, nodes)
	if ok != (len(want) > 0) {
		t.Fatalf("placed is %v, and %d nodes fit", ok, len(want))
	}
	if ok {
		if err := node.Check(p, placement); err != nil {
			t.Fatal(err)
		}
	}
	return node, placement
}

// summary is all that a cluster derives from its nodes and pods.
func summary(c *Cluster) map[string]any {
	all := map[string]any{"shares": c.supply.shares, "remainders": c.supply.remainders, "pairs": c.supply.sets(2)}
	for _, node := range c.nodes {
		all[node.name] = []any{node.free, node.cards, node.freeShare, node.empty, node.wiring.loose(2), c.owners["x"][node], c.gangs["y"][node]}
	}
	all["groups"] = []int{len(c.owners), len(c.gangs)}
	return all
}

func TestAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := NewCluster(rapid.SampledFrom(Policies()).Draw(t, "policy"))
		inventories, booked := map[string][]api.Card{}, []func(){}
		name := rapid.SampledFrom([]string{"a", "b", "c"})
		setNode := func(t *rapid.T) {
			name := name.Draw(t, "node")
			inventories[name] = drawCards(t)
			c.SetNode(name, host(16, 16), inventories[name])
		}
		arrive := func(t *rapid.T) {
			var nodes []*Node
			for _, name := range slices.Sorted(maps.Keys(inventories)) {
				nodes = append(nodes, c.nodes[name])
			}
			p := drawPod(t)
			c.Observe(p)
			if node, placement := checkOffer(t, c, p, nodes); node != nil {
				node.Add(p, placement)
				booked = append(booked, func() { node.Remove(p) })
			}
		}
		setNode(t)
		t.Repeat(map[string]func(*rapid.T){
			"set a node": setNode, "a pod arrives": arrive, "another arrives": arrive, "and another": arrive,
			"remove a node": func(t *rapid.T) {
				name := name.Draw(t, "node")
				delete(inventories, name)
				c.RemoveNode(name)
			},
			"a pod ends, perhaps again": func(t *rapid.T) {
				if len(booked) > 0 {
					booked[rapid.IntRange(0, len(booked)-1).Draw(t, "pod")]()
				}
			},
		})
		fresh := NewCluster(Packing)
		for name, cards := range inventories {
			node := fresh.SetNode(name, host(16, 16), cards)
			for _, b := range c.nodes[name].bookings {
				node.Add(b.pod, b.placement)
			}
		}
		if diff := cmp.Diff(summary(fresh), summary(c)); diff != "" {
			t.Fatalf("the cluster differs from one built afresh: %s", diff)
		}
	})
}
