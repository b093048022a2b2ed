package inspect

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/test/must"
)

// cluster is an API server with just the paths that the commands read. The end-to-end tests use a real one.
type cluster struct {
	nodes  []*corev1.Node
	pods   []*corev1.Pod
	events []corev1.Event
	// metrics are by pod name. A pod with none never answers.
	metrics map[string]string
	// forbidden are the ends of paths.
	forbidden []string
	// slices are served under the API's first version only.
	slices []resourcev1beta1.ResourceSlice
}

func present() time.Time { return time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC) }

func (c *cluster) client(t *testing.T) *Client {
	t.Helper()
	reply := func(w http.ResponseWriter, object any) {
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(object); err != nil {
			t.Log(err) // The client has given up.
		}
	}
	mux := http.NewServeMux()
	handle := func(pattern string, find func(*http.Request) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if object := find(r); object != nil {
				reply(w, object)
			} else {
				http.NotFound(w, r)
			}
		})
	}
	handle("/version", func(*http.Request) any { return map[string]string{"gitVersion": "v1.34.3-eks-1"} })
	handle("/apis/admissionregistration.k8s.io/", func(*http.Request) any { return struct{}{} })
	handle("/api/v1/nodes", func(r *http.Request) any { return list(t, r, c.nodes) })
	handle("/api/v1/nodes/{name}", func(r *http.Request) any { return get(r, c.nodes) })
	handle("/api/v1/pods", func(r *http.Request) any { return list(t, r, c.pods) })
	handle("GET /api/v1/namespaces/{namespace}/pods", func(r *http.Request) any { return list(t, r, c.pods) })
	handle("POST /api/v1/namespaces/{namespace}/pods", func(*http.Request) any { return corev1.Pod{} })
	handle("/api/v1/namespaces/{namespace}/pods/{name}", func(r *http.Request) any { return get(r, c.pods) })
	handle("/api/v1/namespaces/{namespace}/events", func(*http.Request) any { return corev1.EventList{Items: c.events} })
	handle("/apis/resource.k8s.io/v1beta1/resourceslices", func(*http.Request) any { return resourcev1beta1.ResourceSliceList{Items: c.slices} })
	mux.HandleFunc("/api/v1/namespaces/gpushare-system/pods/{name}/proxy/metrics", func(w http.ResponseWriter, r *http.Request) {
		if text, ok := c.metrics[strings.TrimSuffix(r.PathValue("name"), ":9400")]; ok {
			serveMetrics(w, r, text)
		} else {
			<-r.Context().Done()
		}
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.ContainsFunc(c.forbidden, func(end string) bool { return strings.HasSuffix(r.URL.Path, end) }) {
			http.Error(w, "forbidden", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	client, err := NewClient(&rest.Config{Host: server.URL})
	must.Succeed(t, err)
	client.Namespace, client.now = "ml", present
	return client
}

// serveMetrics filters and encodes them as an agent does. What is not metrics goes out as it is.
func serveMetrics(w http.ResponseWriter, r *http.Request, text string) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		fmt.Fprint(w, text)
		return
	}
	gather := func() ([]*dto.MetricFamily, error) { return slices.Collect(maps.Values(families)), nil }
	promhttp.HandlerFor(prometheus.GathererFunc(gather), promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func list[Object metav1.Object](t *testing.T, r *http.Request, objects []Object) any {
	selector, err := labels.Parse(r.FormValue("labelSelector"))
	byField, fieldErr := fields.ParseSelector(r.FormValue("fieldSelector"))
	if err := errors.Join(err, fieldErr); err != nil {
		t.Error(err)
	}
	return map[string]any{"items": slices.DeleteFunc(slices.Clone(objects), func(o Object) bool {
		namespace, own := r.PathValue("namespace"), fields.Set{metav1.ObjectNameField: o.GetName()}
		if pod, ok := any(o).(*corev1.Pod); ok {
			own["spec.nodeName"], own["status.phase"] = pod.Spec.NodeName, string(pod.Status.Phase)
		}
		return !selector.Matches(labels.Set(o.GetLabels())) || !byField.Matches(own) || (namespace != "" && o.GetNamespace() != namespace)
	})}
}

func get[Object metav1.Object](r *http.Request, objects []Object) any {
	for _, o := range objects {
		if o.GetName() == r.PathValue("name") && o.GetNamespace() == r.PathValue("namespace") {
			return o
		}
	}
	return nil
}

func tenant(namespace string, pod *objecttest.PodBuilder) *corev1.Pod {
	return pod.Label(api.LabelTenant, "true").With(func(pod *corev1.Pod) {
		pod.Namespace, pod.CreationTimestamp = namespace, metav1.NewTime(present().Add(-time.Hour))
		pod.Spec.SchedulerName, pod.Status.Phase = "gpushare-scheduler", corev1.PodRunning
	}).Object()
}

func agentOn(node string) *corev1.Pod {
	return objecttest.Pod("agent-"+node, 0).On(node).Label("app.kubernetes.io/name", "gpushare").Label(labelComponent, roleAgent).
		With(func(pod *corev1.Pod) {
			pod.Namespace = defaultSystemNamespace
			pod.Spec.Containers = []corev1.Container{
				{Name: "mesh", Image: "proxy:1.22.0"},
				{Name: roleAgent, Image: "gpushare:1", Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: 9400}}},
				{Name: "logs", Image: "shipper:3.1.0", Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: 2020}}},
			}
		}).Object()
}

// series writes metrics, given as a name and a value in turn, that have the same labels.
func series(prefix, labels string, namesAndValues ...any) string {
	var text strings.Builder
	for pair := range slices.Chunk(namesAndValues, 2) {
		fmt.Fprintf(&text, "%s%s{%s} %v\n", prefix, pair[0], labels, pair[1])
	}
	return text.String()
}

const gi = objecttest.GiB

// busyCluster has two tenants on one card, an idle card, a pod on two cards, and a pod that waits.
func busyCluster() *cluster {
	card := func(node string, index, shares int, busy float64, memory int64) string {
		gpu := fmt.Sprintf("gpu=%q", objecttest.Card(node, index))
		return series(ofCard, gpu+`,model="H100",driver="580.1"`, "info", 1) + series(ofCard, gpu, "memory_usable_bytes", objecttest.CardMemory,
			"share_booked", shares, "memory_booked_bytes", int64(shares)*gi, "compute_ratio", busy, "memory_used_bytes", memory)
	}
	container := func(namespace, pod, gpu string, busy float64, memory int64, denied int) string {
		return series(ofContainer, fmt.Sprintf(`namespace=%q,pod=%q,container="main",gpu=%q`, namespace, pod, gpu),
			"compute_ratio", busy, "compute_peak_ratio", busy, "compute_seconds_total", 3000*busy, "observed_seconds", 3600,
			"memory_used_bytes", memory, "memory_peak_bytes", memory+gi, "allocations_denied_total", denied)
	}
	// A tenant's pod that calls itself an agent must not be asked.
	impostor := agentOn("b")
	impostor.Namespace, impostor.Name = "web", "impostor"
	return &cluster{
		nodes: []*corev1.Node{objecttest.Node("b", 2).Object(), objecttest.Node("a", 2).Object(), {ObjectMeta: metav1.ObjectMeta{Name: "no-gpus"}}},
		pods: []*corev1.Pod{
			impostor, agentOn("a"), agentOn("b"),
			tenant("ml", objecttest.Pod("trainer", 50).On("a", 0)),
			tenant("web", objecttest.Pod("inference-server-5d8f7c9b64-x2x9k", 25).On("a", 0)),
			tenant("ml", objecttest.Pod("wide", 120).Annotate(api.AnnotationGPUs, "2").On("b", 0, 1)),
			tenant("ml", objecttest.Pod("pair", 200).Unschedulable("0/3 nodes are available. no new claims to deallocate, preemption: not helpful")),
		},
		metrics: map[string]string{
			"agent-a": card("a", 0, 75, 0.9, 34*gi) + card("a", 1, 0, 0, 0) +
				container("ml", "trainer", "GPU-a-0", 0.85, 10*gi, 0) + container("web", "inference-server-5d8f7c9b64-x2x9k", "GPU-a-0", 0.05, 24*gi, 3),
			"agent-b": card("b", 0, 60, 0.1, 8*gi) + card("b", 1, 60, 0.2, 9*gi) +
				container("ml", "wide", "GPU-b-0", 0.1, 8*gi, 0) + container("ml", "wide", "GPU-b-1", 0.2, 9*gi, 0),
		},
	}
}
