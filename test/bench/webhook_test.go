//go:build e2e

package bench

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// BenchmarkWebhook times dry runs through the API server, which between them take each of the webhook's paths.
// None of those reads a node, so their large input is a pod of 50 containers, or as many EphemeralResources as there
// may be. The baseline is the same request before the chart is installed.
func BenchmarkWebhook(b *testing.B) {
	const calls = 100
	c := startNode(b)
	createCRDs(b, c)
	ns := NewNamespace(b, c)
	_, err := c.Kubectl(b.Context(), "label", "namespace", ns.Name, api.LabelConvert+"=true")
	must.Succeed(b, err)

	requests := append(podRequests(b.Context(), c, ns, 1), podRequests(b.Context(), c, ns, 50)...)
	requests = append(requests, ephemeralRequests(b, c, ns)...)
	measure := func(b *testing.B, r request) time.Duration {
		if r.prepare != nil {
			r.prepare()
		}
		return median(timeEach(b, calls, r.send))
	}
	var baselines []time.Duration
	for _, r := range requests {
		baselines = append(baselines, measure(b, r))
	}
	must.Succeed(b, c.Install(b.Context(), nodeGPUs))
	for i, r := range requests {
		b.Run(r.name, func(b *testing.B) {
			reportTime(b, measure(b, r), "")
			reportTime(b, baselines[i], "-baseline")
		})
	}
	// The webhooks that fail open could have been passed by.
	metrics, err := c.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.Context())
	must.Succeed(b, err)
	for _, name := range []string{"convert-pod", "route-pod", "new-pod", "workload", "ephemeral-limit"} {
		if Contains(string(metrics), fmt.Sprintf(`apiserver_admission_webhook_request_total{code="200",name="%s.gpushare.io"`, name)) != nil {
			b.Errorf("The API server never had an answer from %s", name)
		}
	}
}

type request struct {
	name    string
	prepare func()
	send    func() error
}

func dryRun() metav1.CreateOptions { return metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}} }

func podRequests(ctx context.Context, c *cluster.Cluster, ns *Namespace, containers int) []request {
	podWith := func(resource corev1.ResourceName) *corev1.Pod {
		pod := Pod("p").Limit(resource, "1")
		for i := 1; i < containers; i++ {
			pod.Container(fmt.Sprint("c", i)).Limit(resource, "1")
		}
		return pod.Object()
	}
	create := func(name string, pod *corev1.Pod) request {
		return request{name: fmt.Sprintf("%d-containers/%s", containers, name), send: func() error {
			_, err := ns.Pods.Create(ctx, pod, dryRun())
			return err
		}}
	}
	labels := map[string]string{"app": "d"}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "d"}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: podWith(api.ResourceShare).Spec},
	}}
	return []request{
		create("pod-with-no-gpu", podWith(corev1.ResourceCPU)),
		create("pod-with-a-share", podWith(api.ResourceShare)),
		create("converted-pod", podWith(api.ResourceGPU)),
		{name: fmt.Sprintf("%d-containers/deployment", containers), send: func() error {
			_, err := c.Client.AppsV1().Deployments(ns.Name).Create(ctx, deployment, dryRun())
			return err
		}},
	}
}

func ephemeralRequests(b *testing.B, c *cluster.Cluster, ns *Namespace) (requests []request) {
	client, err := dynamic.NewForConfig(c.Config)
	must.Succeed(b, err)
	resources := client.Resource(api.EphemeralResources())
	var homes []string
	for range api.MaxEphemeralResources / api.MaxEphemeralResourcesPerNamespace {
		homes = append(homes, NewNamespace(b, c).Name)
	}
	for _, existing := range []int{0, api.MaxEphemeralResources - 1} {
		requests = append(requests, request{
			name: fmt.Sprint("ephemeral-resource-beside-", existing),
			prepare: func() {
				var errs []error
				for _, home := range homes {
					errs = append(errs, resources.Namespace(home).DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
				}
				for i := range existing {
					_, err := resources.Namespace(homes[i%len(homes)]).Create(b.Context(), ephemeralResource(fmt.Sprint("r", i), "none"), metav1.CreateOptions{})
					errs = append(errs, err)
				}
				must.Succeed(b, errors.Join(errs...))
			},
			send: func() error {
				_, err := resources.Namespace(ns.Name).Create(b.Context(), ephemeralResource("trial", "none"), dryRun())
				return err
			},
		})
	}
	return requests
}

func ephemeralResource(name, node string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": api.EphemeralResources().GroupVersion().String(), "kind": "EphemeralResource",
		"metadata": map[string]any{"name": name}, "spec": map[string]any{"capacity": 1, "nodeName": node},
	}}
}
