package deviceplugin

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/test/must"
)

func TestNodeConditionSaysWhyACardIsOfferedWholeOnly(t *testing.T) {
	patches := make(chan corev1.Node, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var patch corev1.Node
		if err := json.NewDecoder(r.Body).Decode(&patch); err != nil {
			t.Error(err)
		}
		patches <- patch
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(patch); err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()

	p := newPlugin(t)
	p.Cluster.nodeName, p.Cluster.client = "node1", typedcorev1.NewForConfigOrDie(&rest.Config{Host: server.URL})
	p.Cards = func() []api.Card {
		return []api.Card{{UUID: "GPU-a"}, {UUID: "GPU-b", WholeOnly: "has an unknown driver"}}
	}
	p.hooked.Store(true)
	p.registered.Store(true)
	must.Succeed(t, p.publish(t.Context()))

	got := (<-patches).Status.Conditions[0]
	const want = "GPU-b is offered whole only: it has an unknown driver"
	if got.Type != api.NodeDegraded || got.Status != corev1.ConditionTrue || got.Message != want {
		t.Errorf("the node's condition is %+v, want %q", got, want)
	}
}
