//go:build e2e

package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/test/cluster"
	"gpushare.io/gpushare/test/must"
)

const podsPerNode = 20

// serveCluster mocks an API server that streams the nodes, their pods and a lease held by this host, and returns
// a kubeconfig for it. It accepts every binding, and stores none. A real server would take many minutes to accept 100,000 pods.
func serveCluster(b *testing.B, nodes []*objecttest.NodeBuilder) string {
	b.Helper()
	hostname, err := os.Hostname()
	must.Succeed(b, err)

	mux := http.NewServeMux()
	mux.Handle("/api/v1/nodes", stream(b, &corev1.Node{}, func(send func(object)) {
		for _, node := range nodes {
			send(withCloudLabels(node.Object()))
		}
	}))
	running := stream(b, &corev1.Pod{}, func(send func(object)) {
		random := rand.New(rand.NewPCG(1, 1))
		for _, node := range nodes {
			for _, pod := range tenants(node.Object(), random) {
				send(pod)
			}
		}
	})
	ended := stream(b, &corev1.Pod{}, func(func(object)) {})
	mux.HandleFunc("/api/v1/pods", func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.FormValue("fieldSelector"), "status.phase=Succeeded") {
			ended(w, r)
			return
		}
		running(w, r)
	})
	mux.HandleFunc("POST /api/v1/namespaces/default/pods/{name}/binding", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) })
	mux.Handle("/apis/policy/v1/poddisruptionbudgets", stream(b, &policyv1.PodDisruptionBudget{}, func(func(object)) {}))
	mux.Handle("/apis/coordination.k8s.io/", stream(b, &coordinationv1.Lease{}, func(send func(object)) {
		now := metav1.NewMicroTime(time.Now())
		send(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: schedulerName},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(hostname + "_1"), AcquireTime: &now, RenewTime: &now, LeaseDurationSeconds: new(int32(3600))},
		})
	}))
	server := httptest.NewServer(mux)
	b.Cleanup(server.Close)

	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	must.Succeed(b, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"mock": {Server: server.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"mock": {Cluster: "mock"}},
		CurrentContext: "mock",
	}, kubeconfig))
	return kubeconfig
}

type object interface {
	runtime.Object
	metav1.Object
}

// stream answers, in protobuf, a watch that asks for initial events, and then stays silent. The bookmark is of the watched kind.
func stream(b *testing.B, bookmark object, objects func(send func(object))) http.HandlerFunc {
	kinds, _, err := scheme.Scheme.ObjectKinds(bookmark)
	must.Succeed(b, err)
	bookmark.SetResourceVersion("1")
	bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	encoder := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
		frames := protobuf.LengthDelimitedFramer.NewFrameWriter(w)
		send := func(event watch.EventType, o runtime.Object) {
			o.GetObjectKind().SetGroupVersionKind(kinds[0])
			raw, encodeErr := runtime.Encode(encoder, o)
			frame, frameErr := (&metav1.WatchEvent{Type: string(event), Object: runtime.RawExtension{Raw: raw}}).Marshal()
			if _, err := frames.Write(frame); errors.Join(encodeErr, frameErr, err) != nil {
				b.Error(encodeErr, frameErr, err)
			}
		}
		if r.URL.Query().Has("sendInitialEvents") {
			objects(func(o object) { send(watch.Added, o) })
			send(watch.Bookmark, bookmark.DeepCopyObject())
		}
		if err := http.NewResponseController(w).Flush(); err != nil {
			b.Error(err)
		}
		<-r.Context().Done()
	}
}

func withCloudLabels(node *corev1.Node) *corev1.Node {
	for i := range 20 {
		node.Labels[fmt.Sprint("provider.example.com/property-", i)] = "some-value"
	}
	return node
}

// tenants puts two pods of 5 to 45 shares on every card, and makes up the rest with pods that need no GPU.
func tenants(node *corev1.Node, random *rand.Rand) []*corev1.Pod {
	gpus := int(node.Status.Allocatable.Name(api.ResourceShare, "").Value()) / api.WholeGPU
	pods := make([]*corev1.Pod, podsPerNode)
	for i := range pods {
		uid, owner := uuid.NewUUID(), fmt.Sprintf("%036d", random.IntN(10000))
		name := "workload-5d8f7c9b64-" + string(uid[24:]) // Long enough that no two of 100,000 are the same.
		pod := objecttest.Pod(name, 0).On(node.Name)
		if i < 2*gpus {
			pod = objecttest.Pod(name, 5+random.IntN(41)).On(node.Name, i/2).Label(api.LabelTenant, "true")
		}
		pods[i] = pod.Host(250, 1<<30).OwnedBy("ReplicaSet", owner).
			Label("app.kubernetes.io/name", "workload").Label("app.kubernetes.io/instance", owner).Label("pod-template-hash", "5d8f7c9b64").Object()
		pods[i].UID = uid
	}
	return pods
}
