package extender

import (
	"fmt"
	"testing"
)

// BenchmarkPreemption has every card 60% full of less important pods, so that each node is offered to each waiting pod.
func BenchmarkPreemption(b *testing.B) {
	for _, size := range []struct{ nodes, waiting int }{{100, 500}, {1000, 1000}, {5000, 2000}} {
		b.Run(fmt.Sprintf("%d-nodes/%d-waiting", size.nodes, size.waiting), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				w := crowded(size.nodes, size.waiting)
				b.StartTimer()
				if w.pass(attemptTime); len(w.evicted) != size.waiting {
					b.Fatalf("%d pods were evicted, want one for each that waits", len(w.evicted))
				}
			}
		})
	}
}

func crowded(nodeCount, waiting int) *world {
	var (
		cluster nodes
		running pods
	)
	for i := range nodeCount {
		name := fmt.Sprint("node-", i)
		cluster = append(cluster, node(name, 8))
		for tenant := range 16 {
			running = append(running, pod(fmt.Sprint(name, "-", tenant), 30).On(name, tenant/2))
		}
	}
	w := newWorld(cluster...)
	w.create(running...)
	names := w.nodeNames()
	for i := range waiting {
		urgent := pod(fmt.Sprint("urgent-", i), 70).Priority(9)
		w.create(urgent)
		w.Filter(urgent.Object(), names)
	}
	return w
}
