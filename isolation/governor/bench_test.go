package governor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
)

// BenchmarkTurns gives each container's part of a simulated card, and the percentage of a core that
// the governor and the busiest shim take. Run it with -benchtime 1x.
func BenchmarkTurns(b *testing.B) {
	cases := []struct {
		name  string
		start func(n *node) []container
	}{
		{"75:25 with no governor", func(n *node) []container { n.stop(); return []container{n.busy(75), n.busy(25)} }},
		{"75:25", func(n *node) []container { return []container{n.busy(75), n.busy(25)} }},
		{"99:1", func(n *node) []container { return []container{n.busy(99), n.busy(1)} }},
		{"50:30:20", func(n *node) []container { return []container{n.busy(50), n.busy(30), n.busy(20)} }},
		{"cap 25", func(n *node) []container {
			return []container{n.start(25, isolation.Grant{ComputeLimit: 25}, "queued")}
		}},
		{"beside a job busy half the time", func(n *node) []container {
			bursty := n.start(75, isolation.Grant{}, "none")
			bursty.Send("busy 50 0")
			return []container{n.busy(25)}
		}},
		{"beside latency-critical 4 ms kernels", func(n *node) []container {
			server := n.start(25, isolation.Grant{LatencyCritical: true}, "none")
			server.Send("kernels 4 23 60")
			return []container{n.busy(75)}
		}},
		{"beside an idle latency-critical job", func(n *node) []container {
			return []container{n.busy(75), n.start(25, isolation.Grant{LatencyCritical: true}, "none")}
		}},
		{"75:25 on each of eight cards", func(n *node) (last []container) {
			for n.card = range n.driver.UUIDs {
				last = []container{n.busy(75), n.busy(25)}
			}
			return last
		}},
		{"uncontended", func(n *node) []container { return []container{n.busy(10), n.start(10, isolation.Grant{}, "none")} }},
	}
	for _, c := range cases {
		b.Run(c.name, func(b *testing.B) { measure(b, c.start(newNode(b))) })
	}
}

func measure(b *testing.B, containers []container) {
	const span = 4 * time.Second
	time.Sleep(time.Second)
	governor := -cpuTime(b, os.Getpid(), "")
	shims := make([]time.Duration, len(containers))
	for i, c := range containers {
		shims[i] = -cpuTime(b, c.PID(), "gpushare")
	}
	parts := split(span, containers...)
	governor += cpuTime(b, os.Getpid(), "")
	var shim time.Duration
	for i, c := range containers {
		shim = max(shim, shims[i]+cpuTime(b, c.PID(), "gpushare"))
		b.ReportMetric(parts[i], fmt.Sprintf("%%gpu-%d", i+1))
	}
	b.ReportMetric(100*governor.Seconds()/span.Seconds(), "%cpu-governor")
	b.ReportMetric(100*shim.Seconds()/span.Seconds(), "%cpu-shim")
	b.ReportMetric(0, "ns/op")
}

// cpuTime adds up the process's threads whose names start so.
func cpuTime(b *testing.B, pid int, name string) (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	must.Succeed(b, err)
	for _, thread := range threads {
		comm, err := os.ReadFile(filepath.Join(thread, "comm"))
		must.Succeed(b, err)
		stat, err := os.ReadFile(filepath.Join(thread, "schedstat"))
		must.Succeed(b, err)
		var ran time.Duration
		_, err = fmt.Sscan(string(stat), &ran)
		must.Succeed(b, err)
		if strings.HasPrefix(string(comm), name) {
			total += ran
		}
	}
	return total
}
