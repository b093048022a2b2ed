//go:build e2e

package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/deviceplugin/guard"
	"gpushare.io/gpushare/test/cluster"
	. "gpushare.io/gpushare/test/fixture"
)

const (
	// outputDir, on each node, keeps what containers print, since their logs go with their pods.
	outputDir = "/var/log/soak"
	// stalled is far longer than any job should wait, even behind faults.
	stalled = 4 * time.Minute
	forever = 24 * time.Hour
)

// errTurnedAway is for a pod that ended before it began, as when the kubelet admits it while the agent is dead.
var errTurnedAway = errors.New("turned away")

// run submits a job again until it runs, as a controller would.
func (s *soak) run(ctx context.Context, j job) error {
	ctx, cancel := context.WithTimeout(ctx, stalled)
	defer cancel()
	for attempt := 0; ; attempt++ {
		pods := s.podsOf(j, attempt)
		err := s.attempt(ctx, j, pods)
		if err == nil || errors.Is(err, errTurnedAway) {
			err = errors.Join(s.remove(ctx, pods, j.forced), err)
		}
		if !errors.Is(err, errTurnedAway) {
			return err
		}
		time.Sleep(time.Second)
	}
}

func (s *soak) attempt(ctx context.Context, j job, pods []*corev1.Pod) error {
	if err := s.create(ctx, j, pods); err != nil {
		return err
	}
	switch j.ending {
	case byItself:
		return s.await(ctx, j, pods, Finished)
	case deletedAtAnyMoment:
		time.Sleep(j.lifetime)
		return nil
	}
	if err := s.await(ctx, j, pods, Filled); err != nil {
		return err
	}
	time.Sleep(j.lifetime)
	return s.await(ctx, j, pods, Filled)
}

func (s *soak) podsOf(j job, attempt int) []*corev1.Pod {
	work := forever
	if j.ending == byItself {
		work = j.lifetime
	}
	var pods []*corev1.Pod
	for member := range j.members {
		name := fmt.Sprintf("%s-%d-%d", j.name, attempt, member)
		// The shell stays, and ignores SIGTERM, so a deleted pod holds its memory until it is killed.
		script := fmt.Sprintf("simgpu %s >>/output/%s 2>&1; exit", j.ask.Commands(work.Seconds()), name)
		builder := Pod(name).Once().Share(j.ask.Share*j.ask.GPUs).Annotate(api.AnnotationGPUs, fmt.Sprint(j.ask.GPUs)).Command("sh", "-c", script)
		if j.ask.Memory > 0 {
			builder.Memory(fmt.Sprint(j.ask.Memory * int64(j.ask.GPUs)))
		}
		if j.members > 1 {
			builder.Annotate(api.AnnotationGang, fmt.Sprint(j.name, "-", attempt)).Annotate(api.AnnotationGangSize, fmt.Sprint(j.members))
		}
		if j.intrudes != "" {
			builder.BoundTo(j.intrudes).Annotate(api.AnnotationPlacement, api.Placement{Main: {s.firstCards[j.intrudes]}}.Encode())
		}
		pod := builder.Object()
		pod.Spec.HostNetwork = true // A network of its own would take much of a pod's time, and test nothing of ours.
		pod.Spec.Volumes = []corev1.Volume{{Name: "output", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: outputDir}}}}
		container := &pod.Spec.Containers[0]
		container.VolumeMounts = []corev1.VolumeMount{{Name: "output", MountPath: "/output"}}
		container.Env = []corev1.EnvVar{{Name: askVariable, Value: fmt.Sprintf(askFormat, name, j.ask.GPUs, j.ask.Share, j.ask.Memory)}}
		pods = append(pods, pod)
	}
	return pods
}

func (s *soak) create(ctx context.Context, j job, pods []*corev1.Pod) error {
	for _, pod := range pods {
		s.asks.Store(pod.Name, j.ask)
		if err := insist(ctx, apierrors.IsAlreadyExists, func() error {
			_, err := s.pods.Create(ctx, pod, metav1.CreateOptions{})
			return err
		}); err != nil {
			return fmt.Errorf("creating pod %s: %w", pod.Name, err)
		}
	}
	return nil
}

func (s *soak) remove(ctx context.Context, pods []*corev1.Pod, forced bool) error {
	var options metav1.DeleteOptions
	if forced {
		options.GracePeriodSeconds = new(int64(0))
	}
	for _, pod := range pods {
		if err := insist(ctx, apierrors.IsNotFound, func() error { return s.pods.Delete(ctx, pod.Name, options) }); err != nil {
			return fmt.Errorf("deleting pod %s: %w", pod.Name, err)
		}
	}
	return nil
}

// insist repeats a call while the API server or the webhook is away. A call whose answer was lost may have been done.
func insist(ctx context.Context, alreadyDone func(error) bool, call func() error) error {
	for {
		if err := call(); err == nil || alreadyDone(err) {
			return nil
		} else if ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Second)
	}
}

// await waits until every pod has reached a stage. Those that finish must also be reported as ended.
func (s *soak) await(ctx context.Context, j job, pods []*corev1.Pod, goal Stage) error {
	listed := map[string]bool{}
	for pods = slices.Clone(pods); len(pods) > 0; time.Sleep(pollInterval) {
		for _, pod := range slices.Clone(pods) {
			current := (*s.listed.Load())[pod.Name]
			ended := current == nil && listed[pod.Name] || current != nil && api.Ended(current)
			listed[pod.Name] = listed[pod.Name] || current != nil
			switch stage, err := s.judge(pod.Name, j.ask); {
			case err != nil:
				return err
			case stage == goal && ended == (goal == Finished):
				pods = slices.DeleteFunc(pods, func(p *corev1.Pod) bool { return p == pod })
			case ended && stage == NotStarted && strings.Contains(terminationOf(current).Message, guard.ErrMissed.Error()):
				return fmt.Errorf("pod %s was created with no GPU, and so failed to start", pod.Name)
			case ended && (stage == NotStarted || startWasCancelled(current)):
				s.count("pods turned away: " + reasonOf(current))
				return errTurnedAway
			case ended:
				return fmt.Errorf("pod %s was lost while it ran: %s", pod.Name, reasonOf(current))
			case ctx.Err() != nil && current != nil:
				return fmt.Errorf("pod %s has stalled on %q: %w", pod.Name, current.Spec.NodeName, errors.Join(ctx.Err(), cluster.CheckReady(current)))
			case ctx.Err() != nil:
				return fmt.Errorf("pod %s was never listed: %w", pod.Name, ctx.Err())
			}
		}
	}
	return nil
}

// startWasCancelled is what containerd makes of a kubelet that dies while it starts a container, which may have printed by then.
func startWasCancelled(pod *corev1.Pod) bool {
	end := terminationOf(pod)
	return end.Reason == "StartError" && strings.Contains(end.Message, context.Canceled.Error())
}

func reasonOf(pod *corev1.Pod) string {
	if pod == nil {
		return "Evicted"
	}
	return cmp.Or(pod.Status.Reason, terminationOf(pod).Reason)
}

// terminationOf is empty if the pod is gone, or its container has not ended.
func terminationOf(pod *corev1.Pod) corev1.ContainerStateTerminated {
	if pod != nil && len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Terminated != nil {
		return *pod.Status.ContainerStatuses[0].State.Terminated
	}
	return corev1.ContainerStateTerminated{}
}

func (s *soak) judge(pod string, ask Ask) (Stage, error) {
	for _, node := range s.Nodes {
		output, err := os.ReadFile(node.Path(outputDir + "/" + pod))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return NotStarted, err
		}
		stage, err := ask.Judge(string(output))
		if err != nil {
			return stage, fmt.Errorf("pod %s on %s: %w", pod, node.Name, err)
		}
		return stage, nil
	}
	return NotStarted, nil
}
