package placement

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gpushare.io/gpushare/api"
)

// busyCluster is the worst case for a scan: eight cards a node, nearly all partly used, and no two nodes alike.
func busyCluster(policy Policy, size int) (*Cluster, []*Node) {
	random := rand.New(rand.NewPCG(1, 1))
	machines := make([]machine, size)
	for i := range machines {
		machines[i] = machine{host: host(96, 768), cards: paired(8), pods: make([]*Pod, 8)}
		for index := range 8 - random.IntN(3) {
			machines[i].pods[index] = pod(1+random.IntN(80)).withHost(random.Int64N(12), 32).withOwner(fmt.Sprint(random.IntN(20)))
		}
	}
	c, nodes := build(policy, machines...)
	for _, node := range nodes {
		for _, b := range node.bookings {
			c.Observe(b.pod)
		}
	}
	return c, nodes
}

func BenchmarkDecide(b *testing.B) {
	for _, size := range []int{1213, 5000} {
		for _, test := range []struct {
			name   string
			policy Policy
			pod    *Pod
			fits   bool
		}{
			{"best-fit", BestFit, pod(25), true},
			{"share", Packing, pod(25).withHost(4, 16), true},
			{"replica-with-model", Packing, pod(25).withModel("H100").withOwner("1"), true},
			{"two-gpus", Packing, pod(200), true},
			{"two-containers", Packing, pod(25, 40), true},
			{"too-big-explained", Packing, pod(400), false},
			{"too-much-memory-explained", Packing, pod(1).withGPUMemory(90), false},
		} {
			b.Run(fmt.Sprintf("%d-nodes/%s", size, test.name), func(b *testing.B) {
				c, nodes := busyCluster(test.policy, size)
				for b.Loop() {
					c.Observe(test.pod)
					if _, _, ok := c.Choose(test.pod, nodes); ok != test.fits || !ok && len(c.Explain(test.pod, nodes)) == 0 {
						b.Fatalf("placed is %v", ok)
					}
				}
			})
		}
	}
}

func BenchmarkTryAndUndo(b *testing.B) {
	_, nodes := busyCluster(Packing, 1)
	p, placement := pod(10).inGang(), api.Placement{"0": {"0"}}
	for b.Loop() {
		nodes[0].Add(p, placement)
		nodes[0].Remove(p)
	}
}
