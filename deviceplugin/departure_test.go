package deviceplugin

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/test/must"
)

func TestStateIsRemovedOnlyIfNoAgentWillComeBack(t *testing.T) {
	agent := func(name string, deleted bool) *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), OwnerReferences: []metav1.OwnerReference{{Kind: "DaemonSet", Name: "agent", Controller: new(true)}},
		}}
		if deleted {
			pod.DeletionTimestamp = new(metav1.Now())
		}
		return pod
	}
	leaving := []*corev1.Pod{agent("self", true)}
	revoked := apierrors.NewUnauthorized("")
	for name, test := range map[string]struct {
		pods    []*corev1.Pod
		client  string
		answer  error
		removed bool
	}{
		"its pod is deleted, to be made again":     {pods: leaving, client: "true"},
		"the GPU Operator upgrades the driver":     {pods: leaving, client: "paused-for-driver-upgrade"},
		"the node is no longer selected":           {pods: leaving, client: "false", removed: true},
		"the DaemonSet is gone":                    {pods: leaving, answer: apierrors.NewNotFound(appsv1.Resource("daemonsets"), "agent"), removed: true},
		"so is the service account":                {pods: leaving, answer: revoked, removed: true},
		"a new install has its agent here":         {pods: append(leaving, agent("next", false)), answer: revoked},
		"only the container is restarted":          {pods: []*corev1.Pod{agent("self", false)}, answer: revoked},
		"deletion by force revoked only its token": {answer: revoked},
		"the API server is away":                   {pods: leaving, answer: context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must.Succeed(t, errors.Join(os.Mkdir(filepath.Join(dir, "pods"), 0o700), os.WriteFile(filepath.Join(dir, "not-ours"), nil, 0o600)))
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node", Labels: map[string]string{labelGPUClient: test.client}}}
			var set appsv1.DaemonSet
			set.Spec.Template.Spec.NodeSelector = map[string]string{labelGPUClient: "true"}

			err := Departure{
				Cluster:   &Cluster{podInformer: filled(t, test.pods...), nodeInformer: filled(t, node)},
				DaemonSet: func(context.Context, string, string) (*appsv1.DaemonSet, error) { return &set, test.answer },
				PodUID:    "self", StateDir: dir, StateEntries: []string{"pods"},
			}.Run(t.Context())
			if (err != nil) != errors.Is(test.answer, context.DeadlineExceeded) {
				t.Errorf("Run: %v", err)
			}
			if _, err := os.Stat(filepath.Join(dir, "pods")); (err != nil) != test.removed {
				t.Errorf("Looking for the grants: %v; want them removed: %t", err, test.removed)
			}
			_, err = os.Stat(filepath.Join(dir, "not-ours"))
			must.Succeed(t, err)
		})
	}
}
