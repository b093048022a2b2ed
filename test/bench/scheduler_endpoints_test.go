//go:build e2e

package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// BenchmarkSchedulerFilter times filter calls to the real program over HTTP, with every node offered,
// and reads its peak memory. The baseline is the same calls to an extender that does nothing.
func BenchmarkSchedulerFilter(b *testing.B) {
	const calls = 2000
	for _, size := range []int{traceNodeCount, 5000} {
		b.Run(fmt.Sprintf("%d-nodes-%d-pods", size, size*podsPerNode), func(b *testing.B) {
			s := startScheduler(b, size)
			fitting := s.offering(func(i int) *objecttest.PodBuilder {
				return objecttest.Pod(fmt.Sprint("fits-", i), 5+i*7%45).Host(int64(1+i%4)*1000, 4<<30).OwnedBy("ReplicaSet", fmt.Sprint("new-", i/10))
			})
			nowhere := s.offering(func(i int) *objecttest.PodBuilder {
				pod := objecttest.Pod(fmt.Sprint("nowhere-", i), 91+i%10).Priority(int32(i % 3 / 2))
				if i%2 == 0 {
					pod.Annotate(api.AnnotationModels, "T4,V100M32")
				}
				return pod
			})
			report := func(suffix string, times []time.Duration) {
				reportTime(b, median(times), "-p50"+suffix)
				reportTime(b, percentile(times, 99), "-p99"+suffix)
			}
			report("-baseline", timeVerb(b, s.baseline+"/filter", calls, fitting, passes(1, 1)))
			report("", timeVerb(b, s.extender+"/filter", calls, fitting, passes(1, 1)))
			report("-fits-nowhere", timeVerb(b, s.extender+"/filter", calls, nowhere, passes(0, 0)))
			s.reportPeak(b)
		})
	}
}

// BenchmarkSchedulerEndpoints times all that the program serves but the webhook, and how long it takes to read the cluster.
func BenchmarkSchedulerEndpoints(b *testing.B) {
	const calls = 300
	for _, size := range []int{10, 5000} {
		b.Run(fmt.Sprint(size, "-nodes"), func(b *testing.B) {
			s := startScheduler(b, size)
			small := func(i int) *objecttest.PodBuilder {
				return objecttest.Pod(fmt.Sprint("small-", i), 1+i%3).Host(100, 1<<28)
			}
			var chosen []string
			compareVerb(b, s, "filter", "/filter", calls, s.offering(small), func(answer extenderv1.ExtenderFilterResult) bool {
				if answer.NodeNames != nil {
					chosen = append(chosen, *answer.NodeNames...)
				}
				return passes(1, 1)(answer)
			})
			compareVerb(b, s, "bind", "/bind", calls, func(i int) any {
				pod := small(i).Object()
				return extenderv1.ExtenderBindingArgs{PodName: pod.Name, PodNamespace: pod.Namespace, PodUID: pod.UID, Node: chosen[i]}
			}, func(answer extenderv1.ExtenderBindingResult) bool { return answer.Error == "" })

			choosy := s.offering(func(i int) *objecttest.PodBuilder { return small(calls + i).With(preferZones) })
			compareVerb(b, s, "filter-with-preferences", "/filter", calls, choosy, passes(1, size))
			compareVerb(b, s, "prioritize", "/prioritize", calls, choosy, func(answer extenderv1.HostPriorityList) bool { return len(answer) > 0 })
			compareVerb(b, s, "preempt", "/preempt", calls, s.contesting, func(answer extenderv1.ExtenderPreemptionResult) bool {
				return answer.NodeNameToMetaVictims != nil
			})

			compare(b, "metrics", calls, get(s.metrics+"/metrics", "gpushare_scheduler_booked_shares"), get(s.baseline, ""))
			compare(b, "healthz", calls, get(s.health+"/healthz", "ok"), get(s.baseline, ""))
			compare(b, "readyz", calls, get(s.health+"/readyz", "ok"), get(s.baseline, ""))
			b.Run("start", func(b *testing.B) {
				reportTime(b, s.startup, "")
				reportTime(b, timeEach(b, 1, func() error { return s.readPods(b.Context()) })[0], "-baseline")
				s.reportPeak(b)
			})
		})
	}
}

func preferZones(pod *corev1.Pod) {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway},
	}
}

func (s *scheduler) offering(pod func(i int) *objecttest.PodBuilder) func(i int) any {
	return func(i int) any { return extenderv1.ExtenderArgs{Pod: pod(i).Object(), NodeNames: &s.nodes} }
}

// contesting names two victims on as many nodes as kube-scheduler would: a tenth of them, and at least 100.
func (s *scheduler) contesting(i int) any {
	victims := map[string]*extenderv1.MetaVictims{}
	for n, node := range s.nodes[:min(len(s.nodes), max(len(s.nodes)/10, 100))] {
		victims[node] = &extenderv1.MetaVictims{Pods: []*extenderv1.MetaPod{{UID: fmt.Sprintf("%036d", 2*n)}, {UID: fmt.Sprintf("%036d", 2*n+1)}}}
	}
	return extenderv1.ExtenderPreemptionArgs{Pod: objecttest.Pod(fmt.Sprint("preemptor-", i), api.WholeGPU).Object(), NodeNameToMetaVictims: victims}
}

func passes(least, most int) func(extenderv1.ExtenderFilterResult) bool {
	return func(answer extenderv1.ExtenderFilterResult) bool {
		return answer.NodeNames != nil && len(*answer.NodeNames) >= least && len(*answer.NodeNames) <= most
	}
}

// compareVerb calls gpushare first, and then the baseline.
func compareVerb[Answer any](b *testing.B, s *scheduler, name, path string, calls int, args func(i int) any, right func(Answer) bool) {
	b.Helper()
	ours, theirs := timeVerb(b, s.extender+path, calls, args, right), timeVerb(b, s.baseline+path, calls, args, right)
	b.Run(name, func(b *testing.B) {
		reportTime(b, median(ours), "")
		reportTime(b, percentile(ours, 99), "-p99")
		reportTime(b, median(theirs), "-baseline")
	})
}

const callsPerCollection = 1000

// timeVerb returns how long each call took, from sending it to having decoded the answer.
func timeVerb[Answer any](b *testing.B, url string, calls int, args func(i int) any, right func(Answer) bool) []time.Duration {
	b.Helper()
	// This process collects its garbage between calls, or the tail would be the client's and not the extender's.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var body bytes.Buffer
	times := make([]time.Duration, calls)
	for i := range times {
		if i%callsPerCollection == 0 {
			runtime.GC()
		}
		body.Reset()
		must.Succeed(b, json.NewEncoder(&body).Encode(args(i)))
		body.Truncate(body.Len() - len("\n"))

		start := time.Now()
		text, err := bodyOf(http.Post(url, "application/json", &body))
		var answer Answer
		must.Succeed(b, errors.Join(err, json.Unmarshal(text, &answer)))
		times[i] = time.Since(start)

		if !right(answer) {
			b.Fatalf("Call %d to %s has the wrong answer: %.500s", i, url, text)
		}
	}
	return times
}

func get(url, phrase string) func() error {
	return func() error {
		text, err := bodyOf(http.Get(url))
		return errors.Join(err, Contains(string(text), phrase))
	}
}

func bodyOf(response *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", response.Status, text)
	}
	return text, err
}
