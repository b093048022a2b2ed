package mover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/gang"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/scheduler/placement"
	"gpushare.io/gpushare/scheduler/speculate"
)

// world plays the API server and the agents around a real book. Nodes a and b have one card each, and c has none.
type world struct {
	*testing.T
	mover *Mover
	gangs *gang.Queue
	now   time.Time
	nodes []*objecttest.NodeBuilder
	pods  map[string]*corev1.Pod

	journal   []byte
	evicted   []string
	events    []string
	throttled float64
	reportAge float64
	noPolicy  bool
	volume    *corev1.NodeSelector
	// converts says that templates ask for nvidia.com/gpu: 1, which the namespace makes that share.
	converts string

	scrapeErr, saveErr, evictErr error
}

func newWorld(t *testing.T, pods ...*objecttest.PodBuilder) *world {
	w := &world{
		T: t, now: time.Unix(1e9, 0), pods: map[string]*corev1.Pod{}, throttled: 0.5, reportAge: 6,
		nodes: []*objecttest.NodeBuilder{objecttest.Node("a", 1), objecttest.Node("b", 1), objecttest.Node("c", 0)},
	}
	w.lead()
	for _, node := range []string{"a", "b"} {
		w.add(objecttest.Pod("agent-"+node, 0).On(node).Label("app", "agent").With(func(pod *corev1.Pod) { pod.Namespace, pod.Status.PodIP = "system", node }))
	}
	w.add(pods...)
	return w
}

// trainer is a migratable pod of the Job that its name starts with.
func trainer(name string) *objecttest.PodBuilder {
	job, _, _ := strings.Cut(name, "-")
	return objecttest.Pod(name, 10).OwnedBy("Job", job).Annotate(api.AnnotationMigratable, "true").Annotate(api.AnnotationProgress, "loss")
}

// lead starts a term, which knows only what the API server does.
func (w *world) lead() {
	b := book.New(placement.BestFit, func() time.Time { return w.now })
	for _, node := range w.nodes {
		b.SetNode(book.NodeOf(node.Object()))
	}
	for _, pod := range w.pods {
		b.SetPod(book.PodOf(pod))
	}
	w.gangs = gang.NewQueue(b, gang.Options{Patience: gang.DefaultPatience, RepairTime: gang.DefaultRepairTime})
	w.mover = New(Config{
		Book: b, Gangs: w.gangs, Policy: speculate.Policy{Rule: speculate.GPUShare, Restart: speculate.DefaultRestart},
		Agents:  Agents{Namespace: "system", Selector: labels.SelectorFromSet(labels.Set{"app": "agent"}), Scrape: w.scrape},
		Objects: w, Store: w, Evictor: w, Events: w, Moves: NewCounter(),
	})
	if err := w.mover.Restore(w.Context()); err != nil {
		w.Fatal(err)
	}
}

func (w *world) add(pods ...*objecttest.PodBuilder) {
	for _, builder := range pods {
		pod := builder.Object()
		pod.CreationTimestamp.Time = w.now
		w.pods[pod.Name] = pod
		w.mover.Book.SetPod(book.PodOf(pod))
	}
}

func (w *world) remove(name string) {
	w.mover.Book.RemovePod(book.PodOf(w.pods[name]))
	delete(w.pods, name)
}

// run takes steps for that long, and checks which pods they evict.
func (w *world) run(duration time.Duration, want ...string) {
	w.Helper()
	w.evicted = nil
	for end := w.now.Add(duration); w.now.Before(end); w.now = w.now.Add(speculate.Period) {
		if err := w.mover.Step(w.Context()); err != nil && w.saveErr == nil && w.evictErr == nil {
			w.Fatal(err)
		}
		w.gangs.Sync()
		w.mover.Book.Expire()
	}
	if diff := cmp.Diff(want, w.evicted); diff != "" {
		w.Fatalf("evicted (-want +got):\n%s", diff)
	}
}

func (w *world) expectHolds(want ...string) {
	w.Helper()
	var got []string
	for hold := range w.mover.Book.Holds() {
		got = append(got, fmt.Sprintf("%s on %s", hold.Pod.UID, hold.Node.Name()))
	}
	if diff := cmp.Diff(want, slices.Sorted(slices.Values(got))); diff != "" {
		w.Fatalf("holds (-want +got):\n%s", diff)
	}
}

func (w *world) scrape(_ context.Context, node string) ([]byte, error) {
	var text []byte
	seconds := float64(w.now.Unix())
	for _, pod := range w.pods {
		for name, value := range map[string]float64{
			"compute_seconds_total": seconds * (1 - w.throttled), "throttled_seconds_total": seconds * w.throttled,
			"progress_reports_total": 5, "progress_report_age_seconds": w.reportAge,
			"progress_report_compute_seconds": 100, "progress_remaining_compute_seconds": 4000,
		} {
			if pod.Spec.NodeName == node {
				text = fmt.Appendf(text, "gpushare_container_%s{namespace=%q,pod=%q,container=\"main\"} %f\n", name, pod.Namespace, pod.Name, value)
			}
		}
	}
	return text, w.scrapeErr
}

func (w *world) Load(context.Context) ([]byte, error) { return w.journal, nil }

func (w *world) Save(_ context.Context, data []byte) error {
	if w.saveErr == nil {
		w.journal = data
	}
	return w.saveErr
}

func (w *world) Evict(_ context.Context, pods []*book.Pod, _, _ string) ([]*book.Pod, error) {
	if w.evictErr != nil {
		return nil, w.evictErr
	}
	for _, pod := range pods {
		w.evicted = append(w.evicted, pod.Name)
		w.pods[pod.Name].DeletionTimestamp = &metav1.Time{Time: w.now.Add(30 * time.Second)}
	}
	return pods, nil
}

func (w *world) Event(_ runtime.Object, _, reason, message string) {
	w.events = append(w.events, reason+": "+message)
}

func (w *world) Controller(_ context.Context, _ string, owner *metav1.OwnerReference) (Controller, error) {
	job := &batchv1.JobSpec{PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
		Action:          batchv1.PodFailurePolicyActionIgnore,
		OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}},
	}}}}
	if w.noPolicy {
		job.PodFailurePolicy = nil
	}
	for _, pod := range w.pods {
		if controller := metav1.GetControllerOf(pod); controller != nil && controller.UID == owner.UID {
			template := &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: *pod.Spec.DeepCopy()}
			template.Spec.NodeName = ""
			if w.converts != "" {
				template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{api.ResourceGPU: resource.MustParse("1")}
			}
			return Controller{template, job}, nil
		}
	}
	return Controller{}, errors.New("not found")
}

func (w *world) VolumeNodes(context.Context, string, string) (*corev1.NodeSelector, error) {
	return w.volume, nil
}

func (w *world) NamespaceLabels(context.Context, string) (map[string]string, error) {
	return map[string]string{api.LabelConvert: "true", api.LabelConvertShare: w.converts}, nil
}
