//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func TestMistakeInAManifestReachesItsAuthor(t *testing.T) {
	t.Parallel()
	spec := func(limits string) string {
		return `{restartPolicy: Never, containers: [{name: c, image: none, resources: {limits: {` + limits + `}}}]}`
	}
	cases := map[string]struct{ manifest, want string }{
		"a key on a Job and not on its pods": {
			`{apiVersion: batch/v1, kind: Job, metadata: {name: j, annotations: {gpushare.io/models: H100}}, spec: {template: {spec: ` + spec("") + `}}}`,
			"move it to the pod template",
		},
		"a CronJob's template with memory in bytes": {
			`{apiVersion: batch/v1, kind: CronJob, metadata: {name: c}, spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: ` +
				spec("nvidia.com/gpushare: 10, nvidia.com/gpushare-memory: 4000") + `}}}}}`,
			"4000Mi",
		},
		"a Deployment's template with a misspelt resource": {
			`{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: ` +
				strings.Replace(spec("nvidia.com/gpu-share: 10"), "Never", "Always", 1) + `}}}`,
			"did you mean nvidia.com/gpushare?",
		},
		"a pod for another scheduler is warned": {
			`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: ` + strings.Replace(spec("nvidia.com/gpushare: 10"), "{", "{schedulerName: other, ", 1) + `}`,
			`Warning: scheduler "other"`,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			apply := local.KubectlCommand(t.Context(), "create", "--dry-run=server", "--validate=false", "--filename=-")
			apply.Stdin = strings.NewReader("---\n" + c.manifest)
			out, err := apply.CombinedOutput()
			if warns := strings.HasPrefix(c.want, "Warning"); (err == nil) != warns || !strings.Contains(string(out), c.want) {
				t.Errorf("kubectl ended with %v and printed:\n%s\nwant %q", err, out, c.want)
			}
		})
	}
}

func TestLimitIsAddedOnlyWhereItCanBeEnforced(t *testing.T) {
	t.Parallel()
	ns := NewNamespace(t, local)
	for _, pod := range ns.CreateAll(Pod("shared").Share(10), Pod("whole").Share(100)) {
		awaitBound(pod)
	}
	limit := func(pod string) error {
		_, err := local.Kubectl(t.Context(), "--namespace", ns.Name, "annotate", "pod", pod, api.AnnotationComputeLimit+"=50")
		return err
	}
	must.Succeed(t, limit("shared"))
	must.Succeed(t, Contains(fmt.Sprint(limit("whole")), "no library"))
}

func TestWebhookReplacesItsCertificateAndItsOutageStopsOnlyOurPods(t *testing.T) {
	onOneRuntime(t)
	ns := NewNamespace(t, local)
	admit := func(ctx context.Context, pod *PodBuilder) error {
		_, err := ns.Pods.Create(ctx, pod.Object(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	authority := func(ctx context.Context) string {
		hooks, err := local.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, webhookName, metav1.GetOptions{})
		must.Succeed(t, err)
		return string(hooks.Webhooks[0].ClientConfig.CABundle)
	}
	running := ns.Run(Pod("running").Share(10))

	old := authority(t.Context())
	kubectl(t, cluster.Namespace, "patch", "secret", webhookName, "--patch", `{"data":null}`)
	Eventually(t, "a new certificate to be served", func(ctx context.Context) error {
		if authority(ctx) == old {
			return errors.New("the webhook has its old CA")
		}
		return admit(ctx, Pod("p").Share(10))
	})

	kubectl(t, cluster.Namespace, "scale", "deployment", schedulerName, "--replicas=0")
	t.Cleanup(func() {
		kubectl(t, cluster.Namespace, "scale", "deployment", schedulerName, "--replicas=2")
		must.Succeed(t, local.AwaitGPUShare(context.Background()))
	})
	Eventually(t, "our pods to be refused", func(ctx context.Context) error {
		return Contains(fmt.Sprint(admit(ctx, Pod("p").Share(10))), "failed calling webhook")
	})
	must.Succeed(t, admit(t.Context(), Pod("other").Annotate("example.com/key", "value").Limit(corev1.ResourceCPU, "1")))
	_, err := local.Kubectl(t.Context(), "--namespace", ns.Name, "annotate", "pod", running.Name, "example.com/key=value")
	must.Succeed(t, err)
}

const webhookName = cluster.Release + "-webhook"
