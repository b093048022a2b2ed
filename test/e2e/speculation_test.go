//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// trainScript runs an epoch each half second, from its checkpoint, until the test says that it is enough.
// Its loss counts down, so that the metric shows which epoch it came from.
const trainScript = `trap 'exit 143' TERM
simgpu busy 100 0 &
epoch=$$(cat /work/$0 2>/dev/null || echo 0)
echo "resuming from epoch $epoch"
until [ -e /work/enough ]; do
	sleep 0.5
	epoch=$$((epoch + 1))
	echo $epoch >/work/$0.new && mv /work/$0.new /work/$0
	echo "epoch $epoch - loss: $$((1000 - epoch)).0"
done`

func TestAJobBorrowsAnIdleGPUAndGivesItBack(t *testing.T) {
	onOneRuntime(t)
	ns := NewNamespace(t, local)
	home, away := local.Nodes[0].Name, local.Nodes[1].Name
	volume := sharedVolume(t, ns)
	// One card is free at home, and none away until the lodger leaves.
	fillers := ns.CreateAll(
		Pod("home").On(home).Share(100*(gpusPerNode-1)), Pod("away").On(away).Share(100*(gpusPerNode-1)), Pod("lodger").On(away).Share(100))
	for _, filler := range fillers {
		awaitBound(filler)
	}

	jobs := local.Client.BatchV1().Jobs(ns.Name)
	careless := trainingJob("careless", true)
	careless.Spec.PodFailurePolicy = nil
	_, err := jobs.Create(t.Context(), careless, metav1.CreateOptions{})
	must.Succeed(t, Contains(fmt.Sprint(err), "backoffLimit", "podFailurePolicy"))
	for _, job := range []*batchv1.Job{trainingJob("mover", true), trainingJob("fixed", false)} {
		_, err := jobs.Create(t.Context(), job, metav1.CreateOptions{})
		must.Succeed(t, err)
	}
	first, fixed := awaitTrainer(t, ns, "mover", home), awaitTrainer(t, ns, "fixed", home)
	first.AwaitLog(Main, "resuming from epoch 0")

	fillers[2].Delete()
	first.AwaitEvent("Moving: ", "on node "+away, "takes turns with 1 other")
	second := awaitTrainer(t, ns, "mover", away)
	expectResumed(t, second)

	whole := ns.Create(Pod("whole").Share(100))
	second.AwaitEvent("Moving: ", "waits for this one's room")
	whole.AwaitEvent("MakingRoom")
	whole.AwaitReady()
	expectResumed(t, awaitTrainer(t, ns, "mover", home))

	Eventually(t, "the fixed job's progress", func(ctx context.Context) error {
		metrics, err := fixed.Metrics(ctx, Main)
		if loss := metrics["progress_value"]; err == nil && (loss == 0 || loss > 1000-metrics["progress_reports_total"]) {
			return fmt.Errorf("its metrics are %v", metrics)
		}
		return err
	})
	must.Succeed(t, os.WriteFile(filepath.Join(volume, "enough"), nil, 0o600))
	for _, name := range []string{"mover", "fixed"} {
		Eventually(t, "job "+name+" to complete with no failure", func(ctx context.Context) error {
			job, err := jobs.Get(ctx, name, metav1.GetOptions{})
			if err == nil && (job.Status.Succeeded != 1 || job.Status.Failed != 0) {
				return fmt.Errorf("its status is %+v", job.Status)
			}
			return err
		})
	}
	if phase := fixed.Get().Status.Phase; phase != corev1.PodSucceeded {
		t.Errorf("The first pod of the job that did not opt in is %s", phase)
	}
}

func trainingJob(name string, migratable bool) *batchv1.Job {
	pod := Pod("").Share(30).Once().Command("sh", "-c", trainScript, name).
		Annotate(api.AnnotationProgress, "loss").Annotate(api.AnnotationMigratable, fmt.Sprint(migratable)).Object()
	pod.Spec.Volumes = []corev1.Volume{{Name: "work", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "work"}}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "work", MountPath: "/work"}}
	return &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{
		BackoffLimit: new(int32(0)),
		PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
			Action:          batchv1.PodFailurePolicyActionIgnore,
			OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}},
		}}},
		Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
	}}
}

// sharedVolume binds the claim "work" to a directory that all machines have, and returns its path on the host.
func sharedVolume(t *testing.T, ns *Namespace) string {
	t.Helper()
	path := "/run/cluster/" + ns.Name
	must.Succeed(t, os.Mkdir(local.Nodes[0].Path(path), 0o700))
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Mi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	_, err := local.Client.CoreV1().PersistentVolumes().Create(t.Context(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: ns.Name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: path}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpExists}},
			}}}},
		},
	}, metav1.CreateOptions{})
	must.Succeed(t, err)
	// A claim that comes too early is not looked at again for up to 15 s.
	Eventually(t, "the volume", func(ctx context.Context) error {
		volume, err := local.Client.CoreV1().PersistentVolumes().Get(ctx, ns.Name, metav1.GetOptions{})
		if err == nil && volume.Status.Phase != corev1.VolumeAvailable {
			return fmt.Errorf("it is %s", volume.Status.Phase)
		}
		return err
	})
	_, err = local.Client.CoreV1().PersistentVolumeClaims(ns.Name).Create(t.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "work"},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{})
	must.Succeed(t, err)
	return local.Nodes[0].Path(path)
}

// awaitTrainer returns the job's pod once one runs on the node.
func awaitTrainer(t *testing.T, ns *Namespace, job, node string) *Workload {
	t.Helper()
	var name string
	Eventually(t, "job "+job+" to run on "+node, func(ctx context.Context) error {
		pods, err := ns.Pods.List(ctx, metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job, FieldSelector: "spec.nodeName=" + node})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
		})
		if i < 0 {
			return fmt.Errorf("none of its %d pods there runs", len(pods.Items))
		}
		name = pods.Items[i].Name
		return nil
	})
	return ns.Workload(name)
}

func expectResumed(t *testing.T, trainer *Workload) {
	t.Helper()
	if log := trainer.AwaitLog(Main, "resuming from epoch ", "loss"); Contains(log, "resuming from epoch 0") == nil {
		t.Errorf("Pod %s lost its checkpoint:\n%s", trainer.Name, log)
	}
}
