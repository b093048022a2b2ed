package deviceplugin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	nri "github.com/containerd/nri/pkg/api"
	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	cdi "tags.cncf.io/container-device-interface/specs-go"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/deviceplugin/book"
	"gpushare.io/gpushare/deviceplugin/guard"
	"gpushare.io/gpushare/gpu"
	"gpushare.io/gpushare/isolation"
)

const envCUDADevices = "CUDA_VISIBLE_DEVICES"

// withGPUs puts the granted cards, the driver and the fence into a container. The pod is nil if the API server is away.
func (h hook) withGPUs(granted book.Container, pod *corev1.Pod, container *nri.Container) (*nri.ContainerAdjustment, error) {
	edits, err := h.Driver.ContainerEdits(granted.UUIDs())
	if err != nil {
		return nil, err
	}
	edits.Env = append(isolation.Variables(granted.Cards), edits.Env...)
	if granted.Fence != nil {
		preload, err := writePreload(granted, h.ShimPath)
		if err != nil {
			return nil, err
		}
		edits.Mounts = append(bindMounts(append(granted.Fence.Mounts(h.ShimPath), preload)), edits.Mounts...)
	}
	if err := h.checkFiles(edits); err != nil {
		return nil, err
	}
	adjustment, err := adjustmentOf(edits)
	if err != nil {
		return nil, err
	}

	uuids := strings.Join(granted.UUIDs(), ",")
	adjustment.AddAnnotation(string(guard.Granted), uuids)
	adjustment.AddEnv(api.EnvVisibleDevices, noDevices)
	// A privileged container sees every card, and cuda:0 should be one on which it may allocate.
	if _, chosen := lookupEnv(container, envCUDADevices); !chosen && (pod == nil || api.IsPrivileged(specOf(pod, granted.Container))) {
		adjustment.AddEnv(envCUDADevices, uuids)
	}
	return adjustment, nil
}

func bindMounts(mounts []isolation.Mount) []*cdi.Mount {
	binds := make([]*cdi.Mount, len(mounts))
	for i, mount := range mounts {
		access := "rw"
		if mount.ReadOnly {
			access = "ro"
		}
		binds[i] = &cdi.Mount{HostPath: mount.Source, ContainerPath: mount.Destination, Options: []string{"bind", access, "nosuid", "nodev"}}
	}
	return binds
}

// checkFiles finds a missing file now, when the kubelet will retry; found by the runtime, it would end the pod.
func (h hook) checkFiles(edits cdi.ContainerEdits) error {
	var errs []error
	check := func(path string) {
		if _, err := os.Lstat(filepath.Join(h.HostRoot, path)); err != nil {
			errs = append(errs, fmt.Errorf("%s is missing on the node", path))
		}
	}
	for _, mount := range edits.Mounts {
		check(mount.HostPath)
	}
	for _, hook := range edits.Hooks {
		check(hook.Path)
	}
	return errors.Join(errs...)
}

// adjustmentOf says in NRI's terms what CDI edits say. containerd 1.7 cannot take CDI devices from a plugin.
func adjustmentOf(edits cdi.ContainerEdits) (*nri.ContainerAdjustment, error) {
	adjustment := &nri.ContainerAdjustment{}
	for _, variable := range edits.Env {
		// The runtime refuses a variable that is set twice, and withGPUs sets this one.
		if name, value, _ := strings.Cut(variable, "="); name != api.EnvVisibleDevices {
			adjustment.AddEnv(name, value)
		}
	}
	for _, node := range edits.DeviceNodes {
		if node.Major == 0 {
			return nil, fmt.Errorf("%s is not a device on the node", node.Path)
		}
		// The node is the container's own, and NRI cannot add the container's user to a group.
		adjustment.AddDevice(&nri.LinuxDevice{Path: node.Path, Type: "c", Major: node.Major, Minor: node.Minor, FileMode: nri.FileMode(os.FileMode(0o666))})
	}
	for _, mount := range edits.Mounts {
		adjustment.AddMount(&nri.Mount{Source: mount.HostPath, Destination: mount.ContainerPath, Type: "bind", Options: mount.Options})
	}
	for _, hook := range edits.Hooks {
		if hook.HookName != "createContainer" {
			return nil, fmt.Errorf("the driver asks for a %s hook, which gpushare does not run", hook.HookName)
		}
		adjustment.AddHooks(&nri.Hooks{CreateContainer: []*nri.Hook{{Path: hook.Path, Args: hook.Args, Env: hook.Env}}})
	}
	return adjustment, nil
}

// limitCgroup has the driver hold the memory limit too, where it can: that also binds code that avoids the shim.
func (h hook) limitCgroup(granted book.Container) error {
	cgroups, err := book.Cgroups(procfs.DefaultMountPoint, granted.Process.PID)
	// The driver knows cgroup v2 only, where a process has one hierarchy.
	if err != nil || len(cgroups) != 1 || filepath.Base(cgroups[0].Path) != granted.Process.Cgroup {
		return err
	}
	dir := filepath.Join(h.HostRoot, "sys/fs/cgroup", cgroups[0].Path)
	for _, card := range granted.Cards {
		if err := h.Driver.LimitCgroup(card.UUID, dir, card.Memory); err != nil && !errors.Is(err, gpu.ErrNotSupported) {
			return err
		}
	}
	return nil
}
