//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// Both nodes are full. The less important pod is on the node that cannot mount the gang's volume.
func TestGangEvictsOnlyWhereItsVolumeIs(t *testing.T) {
	p := newProject(t)
	middling, important := priorityClass(t, p.Namespace, 10), priorityClass(t, p.Namespace, 1000)
	far, near := local.Nodes[0].Name, local.Nodes[1].Name
	spared := p.Create(Pod("spared").On(far).Share(800))
	awaitBound(spared)
	awaitBound(p.Create(Pod("victim").On(near).Share(800).With(middling)))

	must.Succeed(t, p.tryApply(fmt.Sprintf(`---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], hostPath: {path: /tmp},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[2]s]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}},
  spec: {volumeName: %[1]s, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`, p.Name, near)))
	t.Cleanup(func() {
		_, err := local.Kubectl(context.Background(), "delete", "persistentvolume", p.Name, "--wait=false")
		must.Succeed(t, err)
	})

	for i := range 2 {
		p.Create(member("train", i, 2, 100).With(important).With(func(pod *corev1.Pod) {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
				Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}},
			})
		}))
	}
	p.awaitBound("train", 2)
	expectUndisturbed(t, spared)
}
