//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/api"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func TestExistingManifestsRunInALabelledNamespace(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	bare := func(name string) *PodBuilder {
		return Pod(name).Limit(api.ResourceGPU, "1").With(func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: api.EnvVisibleDevices, Value: "all"}}
		})
	}
	if pod := p.Create(bare("before")).Get(); api.AsksForShare(&pod.Spec) {
		t.Error("A pod was converted before its namespace had the label")
	}
	p.kubectl("label", "namespace", p.Name, api.LabelConvert+"=true", api.LabelConvertShare+"=25")

	job := func(limits string) string {
		return "---\n" + `{apiVersion: batch/v1, kind: Job, metadata: {generateName: job-}, spec: {suspend: true, template: {
metadata: {annotations: {gpushare.io/models: H100}},
spec: {restartPolicy: Never, containers: [{name: c, image: none, resources: {limits: {` + limits + `}}}]}}}}`
	}
	must.Succeed(t, Contains(fmt.Sprint(p.tryApply(job("nvidia.com/gpumem: 16Gi"))), "16384 for 16Gi"))
	must.Succeed(t, p.tryApply(job("nvidia.com/gpu: 1")))
	must.Succeed(t, Contains(p.kubectl("get", "jobs", "--output=jsonpath={..limits}"), `{"nvidia.com/gpu":"1"}`))

	pods := p.CreateAll(bare("nvidia"), Pod("hami").Limit(api.ResourceGPU, "2").Limit("nvidia.com/gpumem", "3072").Limit("nvidia.com/gpucores", "30"))
	pods[0].Expect(Main, Grant{Share: 25, Memory: 20 * GiB})
	pods[1].Expect(Main, Grant{Share: 60, Memory: 6 * GiB, GPUs: 2})
	if limit := pods[1].Get().Annotations[api.AnnotationComputeLimit]; limit != "30" {
		t.Errorf("The cap is %q, want 30", limit)
	}

	p.kubectl("create", "quota", "team", "--hard=requests.nvidia.com/gpushare=100")
	Eventually(t, "the quota to count converted pods", func(context.Context) error {
		return Contains(p.kubectl("get", "quota", "team", "--output=jsonpath={.status.used}"), `"requests.nvidia.com/gpushare":"85"`)
	})
	p.ExpectRefused(bare("over"), "exceeded quota", "requests.nvidia.com/gpushare=25")
}
