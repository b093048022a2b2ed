package deviceplugin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	nri "github.com/containerd/nri/pkg/api"
	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/deviceplugin/book"
	"gpushare.io/gpushare/deviceplugin/guard"
)

// podWait is how long the hook waits for news of a pod. After 2 s the runtime would drop the hook.
const podWait = time.Second

// hook is the NRI plugin.
type hook struct{ *Plugin }

// Synchronize catches up with what the runtime did while the hook was away.
func (h hook) Synchronize(_ context.Context, pods []*nri.PodSandbox, containers []*nri.Container) ([]*nri.ContainerUpdate, error) {
	sandboxes := make(map[string]*nri.PodSandbox, len(pods))
	for _, pod := range pods {
		sandboxes[pod.GetId()] = pod
	}
	var runs []book.Run
	for _, container := range containers {
		if container.GetState() == nri.ContainerState_CONTAINER_STOPPED || container.GetPid() == 0 {
			continue
		}
		run := runOf(sandboxes[container.GetPodSandboxId()], container)
		if guard.Check(container) == nil {
			runs = append(runs, run)
		} else if err := run.Process.Kill(); err != nil {
			slog.Error("Cannot stop a container that started without its grant", "container", container.GetId(), "error", err)
		}
	}
	h.Book.SetRunning(runs)
	h.set(&h.hooked, true)
	return nil, nil
}

// CreateContainer gives a container its cards, or none. The kubelet retries after an error here, whatever the restart policy.
func (h hook) CreateContainer(ctx context.Context, sandbox *nri.PodSandbox, container *nri.Container) (*nri.ContainerAdjustment, []*nri.ContainerUpdate, error) {
	h.called.Store(true)
	uid := types.UID(sandbox.GetUid())
	granted, err := h.Book.Prepare(uid, container.GetName())
	if errors.Is(err, book.ErrNoGrant) {
		// Every container on the node passes here, so only those that might get a GPU wait for the API server.
		asked, placed := guard.Asked.On(container), wasPlaced(sandbox, container)
		pod := h.awaitPod(ctx, sandbox, asked || placed || wantsRuntimeGPUs(container))
		// The kubelet forgets the tokens of a pod that is deleted by force, and may still create its container.
		if forgotten := pod == nil && placed; !asked && !forgotten && !hasShare(pod, container.GetName()) {
			return h.withoutGPUs(sandbox, pod, container), nil, nil
		}
		granted, err = h.admit(uid, container.GetName())
	}
	if err != nil {
		return nil, nil, fmt.Errorf("gpushare: %w", err)
	}
	adjustment, err := h.withGPUs(granted, h.awaitPod(ctx, sandbox, false), container)
	if err != nil {
		return nil, nil, fmt.Errorf("gpushare: %w", err)
	}
	return adjustment, nil, nil
}

// StartContainer comes once the container's first process exists, and before it runs anything of the user's.
func (h hook) StartContainer(_ context.Context, sandbox *nri.PodSandbox, container *nri.Container) error {
	if err := guard.Check(container); err != nil {
		return err
	}
	granted, err := h.Book.Started(runOf(sandbox, container))
	if err != nil && guard.Granted.On(container) {
		return errors.New("gpushare: the pod has been deleted, and its GPUs may already be another's")
	}
	if granted.Fence != nil {
		if err := errors.Join(keepImagePreloads(granted), h.limitCgroup(granted)); err != nil {
			slog.Warn("Starting a container under the shim alone", "namespace", granted.Namespace, "pod", granted.Pod, "error", err)
		}
	}
	return nil
}

// StopContainer is also called for a container that ends by itself.
func (h hook) StopContainer(ctx context.Context, sandbox *nri.PodSandbox, container *nri.Container) ([]*nri.ContainerUpdate, error) {
	return nil, h.RemoveContainer(ctx, sandbox, container)
}

func (h hook) RemoveContainer(_ context.Context, sandbox *nri.PodSandbox, container *nri.Container) error {
	if guard.Granted.On(container) {
		h.Book.Stopped(types.UID(sandbox.GetUid()), container.GetName(), container.GetId())
		h.Changed()
	}
	return nil
}

// admit gets a verdict now, for a container that has outrun the loop that keeps the book.
func (h hook) admit(uid types.UID, name string) (book.Container, error) {
	syncErr := h.syncBook()
	granted, err := h.Book.Prepare(uid, name)
	if !errors.Is(err, book.ErrNoGrant) {
		return granted, err
	}
	if _, refusal := h.Book.Verdict(uid); refusal != nil {
		return book.Container{}, refusal
	}
	if syncErr != nil && !errors.Is(syncErr, errAgain) {
		return book.Container{}, syncErr
	}
	return book.Container{}, errors.New("the agent has not heard of this pod from the API server, or it has been deleted; static pods cannot have a share")
}

// awaitPod returns the sandbox's pod, or nil. The kubelet's watch may be ahead of ours, so it can wait a little.
func (h hook) awaitPod(ctx context.Context, sandbox *nri.PodSandbox, patient bool) *corev1.Pod {
	changed, unsubscribe := h.Cluster.changes.subscribe()
	defer unsubscribe()
	ctx, cancel := context.WithTimeout(ctx, podWait)
	defer cancel()
	for {
		pod := h.Cluster.Pod(sandbox.GetNamespace(), sandbox.GetName(), types.UID(sandbox.GetUid()))
		if pod != nil || !patient {
			return pod
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// wasPlaced reports whether the pod, when its sandbox was made, had cards for the container.
func wasPlaced(sandbox *nri.PodSandbox, container *nri.Container) bool {
	placement, err := api.ParsePlacement(sandbox.GetAnnotations())
	return err == nil && len(placement[container.GetName()]) > 0
}

func runOf(sandbox *nri.PodSandbox, container *nri.Container) book.Run {
	reported := book.NewProcess(container.GetId(), int(container.GetPid()), container.GetLinux().GetCgroupsPath())
	process, err := reported.Locate(procfs.DefaultMountPoint)
	if err != nil && guard.Granted.On(container) {
		slog.Warn("Cannot find a container's cgroup, so it has no figures and no backstop",
			"namespace", sandbox.GetNamespace(), "pod", sandbox.GetName(), "container", container.GetName(), "error", err)
	}
	return book.Run{PodUID: types.UID(sandbox.GetUid()), Container: container.GetName(), Process: process}
}
