//go:build e2e

package bench

import (
	"flag"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"gpushare.io/gpushare/test/cluster"
	"gpushare.io/gpushare/test/must"
)

var containerdVersion = flag.Int("containerd", 2, "containerd's major version")

const (
	nodeGPUs        = 8
	chart           = "../../deployments/helm/gpushare"
	schedulerName   = "gpushare-scheduler"
	schedulerConfig = "/run/kube-scheduler.yaml"
)

func startCluster(b *testing.B, options cluster.Options) *cluster.Cluster {
	b.Helper()
	c, err := cluster.Start(b.Context(), options)
	must.Succeed(b, err)
	b.Cleanup(func() { must.Succeed(b, c.Stop()) })
	b.ReportMetric(0, "ns/op")
	return c
}

// startNode starts a cluster of one node, with no gpushare yet.
func startNode(b *testing.B) *cluster.Cluster {
	b.Helper()
	return startCluster(b, cluster.Options{Nodes: 1, Containerd: *containerdVersion})
}

// controlPlane is a cluster with no kubelets, ready to run the chart's kube-scheduler.
type controlPlane struct {
	*cluster.Cluster
	// client speaks protobuf, as gpushare does.
	client kubernetes.Interface
}

func startControlPlane(b *testing.B) controlPlane {
	b.Helper()
	c := startCluster(b, cluster.Options{})
	must.Succeed(b, c.ControlPlane.StopService(b.Context(), "kube-scheduler"))
	_, err := c.Kubectl(b.Context(), "create", "namespace", cluster.Namespace)
	must.Succeed(b, err)

	rendered, err := c.Helm(b.Context(), "template", cluster.Release, chart, "--kube-version=1.30.0", "--show-only=templates/scheduler-config.yaml")
	must.Succeed(b, err)
	var configMap corev1.ConfigMap
	must.Succeed(b, yaml.Unmarshal([]byte(rendered), &configMap))
	config := strings.Replace(configMap.Data["kube-scheduler.yaml"], "clientConnection: {", "clientConnection: {kubeconfig: /run/cluster/pki/admin.kubeconfig, ", 1)
	must.Succeed(b, os.WriteFile(c.ControlPlane.Path(schedulerConfig), []byte(config), 0o600))

	protobuf := rest.CopyConfig(c.Config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(protobuf)
	must.Succeed(b, err)
	return controlPlane{c, client}
}

func createCRDs(b *testing.B, c *cluster.Cluster) {
	b.Helper()
	for _, verb := range [][]string{{"create"}, {"wait", "--for=condition=Established"}} {
		_, err := c.Kubectl(b.Context(), append(verb, "--filename", filepath.Join(chart, "crds"))...)
		must.Succeed(b, err)
	}
}

// serveInside answers at an address of the cluster's own network. The caller must close the server.
func serveInside(b *testing.B, c *cluster.Cluster, address string, handler http.Handler) *httptest.Server {
	b.Helper()
	server := &httptest.Server{Config: &http.Server{Handler: handler}}
	must.Succeed(b, c.InNetwork(func() (err error) {
		server.Listener, err = net.Listen("tcp4", address)
		return err
	}))
	server.Start()
	return server
}

func startTraceCluster(b *testing.B) controlPlane {
	b.Helper()
	plane, nodes := startControlPlane(b), traceNodes(traceNodeCount)
	createCRDs(b, plane.Cluster)
	inParallel(b, len(nodes), func(i int) error {
		_, err := plane.client.CoreV1().Nodes().Create(b.Context(), nodes[i].Object(), metav1.CreateOptions{})
		return err
	})
	return plane
}
