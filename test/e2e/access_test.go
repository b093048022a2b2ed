//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func schedulerReplicas(t *testing.T) []corev1.Pod {
	t.Helper()
	pods, err := local.Client.CoreV1().Pods(cluster.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=scheduler"})
	must.Succeed(t, err)
	if len(pods.Items) == 0 {
		t.Fatal("There is no scheduler pod")
	}
	return pods.Items
}

// Pods are being scheduled all along, so the extender does answer in its own pod.
func TestExtenderIsOutOfOtherPodsReach(t *testing.T) {
	t.Parallel()
	pod := NewNamespace(t, local).Run(Pod("neighbour").Tolerant())
	for _, scheduler := range schedulerReplicas(t) {
		got := pod.Shell(Main, fmt.Sprintf(`
			wget -qO- http://%[1]s:9402/healthz; echo
			for port in 9403 9401 9402; do wget -qO- --post-data={} http://%[1]s:$port/filter 2>&1 | sed "s/^.*: /$port: /"; done`, scheduler.Status.PodIP))
		if want := "ok\n9403: Connection refused\n9401: HTTP/1.1 404 Not Found\n9402: HTTP/1.1 404 Not Found"; got != want {
			t.Errorf("Calling %s gave:\n%s\nwant:\n%s", scheduler.Name, got, want)
		}
	}
}

func TestProtectedMetricsNeedTheRight(t *testing.T) {
	t.Parallel()
	agent, err := local.Agent(t.Context(), "node1")
	must.Succeed(t, err)
	monitors, err := local.MetricsToken(t.Context(), agent)
	must.Succeed(t, err)
	if monitors == "" {
		t.Skip("the metrics are protected in the run on containerd 2")
	}
	scheduler := schedulerReplicas(t)[0]
	for name, c := range map[string]struct {
		token string
		want  int
	}{
		"no token":               {"", http.StatusUnauthorized},
		"a made-up token":        {"made-up", http.StatusUnauthorized},
		"a token for elsewhere":  {strings.TrimSpace(kubectl(t, cluster.Namespace, "create", "token", "gpushare-metrics", "--audience=other")), http.StatusUnauthorized},
		"a tenant's token":       {strings.TrimSpace(kubectl(t, "default", "create", "token", "default")), http.StatusForbidden},
		"the PodMonitor's token": {monitors, http.StatusOK},
		"the mover's token":      {moverToken(t, scheduler), http.StatusOK},
	} {
		for _, address := range []string{agent.Status.PodIP + ":9400", scheduler.Status.PodIP + ":9401"} {
			status, body, err := local.Get(t.Context(), "http://"+address+"/metrics", c.token)
			if leaks := Contains(body, "gpushare_") == nil; err != nil || status != c.want || leaks != (c.want == http.StatusOK) {
				t.Errorf("With %s, %s answered %d, want %d (error %v):\n%.200s", name, address, status, c.want, err, body)
			}
		}
	}
	if out, err := local.Kubectl(t.Context(), "get", "--raw=/api", "--kubeconfig=/dev/null", "--server="+local.Config.Host,
		"--insecure-skip-tls-verify", "--token="+moverToken(t, scheduler)); err == nil || Contains(err.Error(), "logged in") != nil {
		t.Errorf("The API server did not refuse the token that agents are shown: %v\n%s", err, out)
	}
}

func moverToken(t *testing.T, scheduler corev1.Pod) string {
	t.Helper()
	for _, node := range local.Nodes {
		if node.Name == scheduler.Spec.NodeName {
			token, err := os.ReadFile(node.Path(node.KubeletDir() + "/pods/" + string(scheduler.UID) + "/volumes/kubernetes.io~projected/agent-token/token"))
			must.Succeed(t, err)
			return string(token)
		}
	}
	t.Fatalf("%s is on no node", scheduler.Name)
	return ""
}
