//go:build e2e

package bench

import (
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

// doNothingExtender is the baseline: it takes the first node offered, and binds. Like gpushare
// it returns one node, which spares kube-scheduler its scoring.
func doNothingExtender(client kubernetes.Interface) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /filter", verb(func(_ *http.Request, args extenderv1.ExtenderArgs) any {
		return extenderv1.ExtenderFilterResult{NodeNames: new((*args.NodeNames)[:1])}
	}))
	mux.Handle("POST /bind", verb(func(r *http.Request, args extenderv1.ExtenderBindingArgs) any {
		if err := client.CoreV1().Pods(args.PodNamespace).Bind(r.Context(), &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: args.PodName, UID: args.PodUID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: args.Node},
		}, metav1.CreateOptions{}); err != nil {
			return extenderv1.ExtenderBindingResult{Error: err.Error()}
		}
		return extenderv1.ExtenderBindingResult{}
	}))
	mux.Handle("POST /prioritize", verb(func(_ *http.Request, args extenderv1.ExtenderArgs) any {
		return extenderv1.HostPriorityList{{Host: (*args.NodeNames)[0]}}
	}))
	mux.Handle("POST /preempt", verb(func(*http.Request, extenderv1.ExtenderPreemptionArgs) any {
		return extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: map[string]*extenderv1.MetaVictims{}}
	}))
	mux.HandleFunc("GET /{$}", func(http.ResponseWriter, *http.Request) {})
	return mux
}

func verb[Args any](answer func(*http.Request, Args) any) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var args Args
		err := json.NewDecoder(r.Body).Decode(&args)
		if err == nil {
			err = json.NewEncoder(w).Encode(answer(r, args))
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}
