//go:build e2e

package soak

import (
	"context"
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/test/cluster"
	"gpushare.io/gpushare/test/must"
)

var (
	podCount   = flag.Int("pods", 2000, "how many pods to churn, at least 100")
	seed       = flag.Uint64("seed", 1, "picks the pods, the faults and their order")
	containerd = flag.Int("containerd", 2, "containerd's major version")
)

const (
	nodes, gpusPerNode = 2, 6
	logDir             = "dist/soak-logs"
	// jobsAtOnce ask for more than the cards hold, so some always wait.
	jobsAtOnce = 44
	// quickRestarts spares the run the minutes for which a kubelet holds back a container that keeps dying.
	quickRestarts = "featureGates: {KubeletCrashLoopBackOffMax: true}\ncrashLoopBackOff: {maxContainerRestartPeriod: 1s}"
)

func TestSoak(t *testing.T) {
	if *podCount < 100 {
		t.Fatalf("%d pods leave no room for every fault: ask for at least 100", *podCount)
	}
	s := start(t)
	defer s.report()
	random, began := rand.New(rand.NewPCG(*seed, 0)), time.Now()
	rest := s.settleResidents()
	stage := func(prefix string, pods int, faults []fault) map[string]footprint {
		jobs := planJobs(random, prefix, pods)
		planFaults(random, jobs, faults, max(1, *podCount/1000))
		t.Logf("%s %d pods in %d jobs, with %d kinds of fault", now(), pods, len(jobs), len(faults))
		s.churn(jobs)
		return s.awaitRest(rest)
	}

	// A process that is killed shows no leak. So the last stage spares gpushare's own, and the one before it warms them.
	warming, sparing := *podCount/10, *podCount*4/10
	stage("a", *podCount-warming-sparing, allFaults())
	warm := stage("b", warming, nil)
	s.expectFlat(warm, stage("c", sparing, faultsAround()))

	t.Log("With the residents gone, a gang gets every card")
	must.Succeed(t, s.pods.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	must.Succeed(t, s.run(t.Context(), job{name: "everything", members: nodes, ask: Ask{GPUs: gpusPerNode, Share: 100}}))
	t.Logf("%d pods with seed %d took %s. The state disks came back to their %d entries after each stage",
		*podCount, *seed, time.Since(began).Round(time.Second), len(rest.files))
}

func start(t *testing.T) *soak {
	c, err := cluster.Start(t.Context(), cluster.Options{Nodes: nodes, Containerd: *containerd, LogDir: "../../" + logDir, KubeletConfig: quickRestarts})
	must.Succeed(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			state, err := c.Kubectl(context.Background(), "get", "pods,events", "--all-namespaces", "--output=wide")
			err = errors.Join(err, os.WriteFile(c.ControlPlane.Path("/var/log/pods-and-events.log"), []byte(state), 0o644))
			t.Logf("The logs, pods and events are in %s (error: %v)", logDir, err)
		}
		must.Succeed(t, c.Stop())
	})
	for _, node := range c.Nodes {
		must.Succeed(t, mountStateDisk(t.Context(), node))
		must.Succeed(t, os.Mkdir(node.Path(outputDir), 0o755))
	}
	must.Succeed(t, c.Install(t.Context(), gpusPerNode))
	s := &soak{Cluster: c, t: t, pods: c.Client.CoreV1().Pods(metav1.NamespaceDefault), firstCards: map[string]string{}, counts: map[string]int{}}
	for _, node := range c.Nodes {
		inventory, err := node.Inventory(t.Context())
		must.Succeed(t, err)
		s.firstCards[node.Name] = inventory.Cards[0].UUID
	}
	s.watch()
	return s
}

// churn runs the jobs and their faults. A fault waits until the last is mended, but not until the cluster has recovered.
func (s *soak) churn(jobs []job) {
	running, ctx := errgroup.WithContext(s.t.Context())
	running.SetLimit(jobsAtOnce)
	var striking errgroup.Group
	striking.SetLimit(1)
	for i, j := range jobs {
		if s.yield(ctx); ctx.Err() != nil {
			break
		}
		if j.fault != nil {
			striking.Go(func() error { return s.strike(s.t.Context(), *j.fault, i, len(jobs)) })
		}
		if j.members > 1 {
			s.count("gangs")
		}
		running.Go(func() error { return s.run(ctx, j) })
	}
	if err := running.Wait(); err != nil {
		s.t.Error(now(), err)
	}
	must.Succeed(s.t, striking.Wait())
	if s.t.Failed() {
		s.t.FailNow()
	}
}

// yield holds new jobs back while an old one has no node, as a queue would. Kubernetes keeps no room for a lone pod among
// others of its priority, so an endless stream of small ones can starve a large one. One that is stuck still fails the test.
func (s *soak) yield(ctx context.Context) {
	starves := func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName == "" && time.Since(pod.CreationTimestamp.Time) > stalled/4
	}
	for ctx.Err() == nil && slices.ContainsFunc(slices.Collect(maps.Values(*s.listed.Load())), starves) {
		s.count("seconds for which new jobs yielded to an old one")
		time.Sleep(time.Second)
	}
}

func (s *soak) strike(ctx context.Context, strike strike, job, jobs int) error {
	s.t.Logf("%s At job %d of %d: %s (%s)", now(), job, jobs, strike.name, s.Nodes[strike.node].Name)
	s.count("times: " + strike.name)
	return strike.cause(ctx, s.Cluster, strike)
}
