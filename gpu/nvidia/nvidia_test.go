package nvidia

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"
	mockserver "github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sys/unix"
	cdi "tags.cncf.io/container-device-interface/specs-go"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/gpu"
	"gpushare.io/gpushare/test/must"
)

// newDGX returns a backend on go-nvml's mock of eight healthy cards, of which 0 and 1 share two NVLinks.
func newDGX(t *testing.T, options Options) (*backend, *mockserver.Server, []*mockserver.Device) {
	t.Helper()
	server := dgxa100.New()
	var devices []*mockserver.Device
	busID := func(index int) (pci nvml.PciInfo) {
		for i, c := range fmt.Sprintf("00000000:%02x:00.0", index) {
			setChar(&pci.BusId[i], c)
		}
		return pci
	}
	for i, device := range server.Devices {
		d, ok := device.(*mockserver.Device)
		if !ok {
			t.Fatalf("the mock has a %T", device)
		}
		d.GetMemoryInfo_v2Func = func() (nvml.Memory_v2, nvml.Return) {
			return nvml.Memory_v2{Total: 40 << 30, Reserved: 1 << 29, Used: 3 << 30}, nvml.SUCCESS
		}
		d.GetComputeModeFunc = func() (nvml.ComputeMode, nvml.Return) { return nvml.COMPUTEMODE_DEFAULT, nvml.SUCCESS }
		d.GetPciInfoFunc = func() (nvml.PciInfo, nvml.Return) { return busID(i), nvml.SUCCESS }
		d.GetTopologyCommonAncestorFunc = func(nvml.Device) (nvml.GpuTopologyLevel, nvml.Return) { return nvml.TOPOLOGY_NODE, nvml.SUCCESS }
		d.GetNvLinkStateFunc = func(link int) (nvml.EnableState, nvml.Return) {
			if i < 2 && link < 2 {
				return nvml.FEATURE_ENABLED, nvml.SUCCESS
			}
			return 0, nvml.ERROR_NOT_SUPPORTED
		}
		d.GetNvLinkRemotePciInfoFunc = func(int) (nvml.PciInfo, nvml.Return) { return busID(1 - i), nvml.SUCCESS }
		d.GetRemappedRowsFunc = func() (int, int, bool, bool, nvml.Return) { return 0, 0, false, false, nvml.SUCCESS }
		d.GetRetiredPagesPendingStatusFunc = func() (nvml.EnableState, nvml.Return) { return 0, nvml.ERROR_NOT_SUPPORTED }
		d.GetFieldValuesFunc = func([]nvml.FieldValue) nvml.Return { return nvml.SUCCESS }
		d.IsMigDeviceHandleFunc = func() (bool, nvml.Return) { return false, nvml.SUCCESS }
		devices = append(devices, d)
	}
	b, err := start(options, server)
	must.Succeed(t, err)
	b.checkDriver = func(string) error { return nil }
	return b, server, devices
}

func setChar[T int8 | uint8](char *T, c rune) { *char = T(c) }

func TestOddCardsAreSkippedWithTheReason(t *testing.T) {
	b, _, devices := newDGX(t, Options{})
	devices[5].GetComputeModeFunc = func() (nvml.ComputeMode, nvml.Return) { return nvml.COMPUTEMODE_EXCLUSIVE_PROCESS, nvml.SUCCESS }
	devices[6].MigMode = nvml.DEVICE_MIG_ENABLE
	devices[7].GetMemoryInfo_v2Func = func() (nvml.Memory_v2, nvml.Return) { return nvml.Memory_v2{}, nvml.ERROR_NOT_SUPPORTED }
	found, err := b.Discover()
	must.Succeed(t, err)
	if diff := cmp.Diff([]string{"GPU 6: MIG is enabled", "GPU 7: it reports no memory of its own (unified memory)"}, found.Skipped); diff != "" {
		t.Error(diff)
	}
	want := api.Card{UUID: devices[0].UUID, Model: "Mock NVIDIA A100-SXM4-40GB", Memory: 40<<30 - 1<<29, Links: []api.Link{0, 220, 20, 20, 20, 20}}
	if diff := cmp.Diff(want, found.Cards[0]); diff != "" || found.Cards[5].WholeOnly == "" {
		t.Error(diff, found.Cards[5])
	}
}

func TestCardsThatCannotBeFencedAreOfferedWhole(t *testing.T) {
	b, _, devices := newDGX(t, Options{})
	devices[1].GetCudaComputeCapabilityFunc = func() (int, int, nvml.Return) { return 6, 1, nvml.SUCCESS }
	found, err := b.Discover()
	must.Succeed(t, err)
	if found.Cards[0].WholeOnly != "" || !strings.Contains(found.Cards[1].WholeOnly, "older than Volta") {
		t.Errorf("got %+v", found.Cards[:2])
	}

	b.checkDriver = func(version string) error { return errors.New("has driver " + version) }
	found, err = b.Discover()
	must.Succeed(t, err)
	if found.Cards[0].WholeOnly != "has driver "+found.DriverVersion {
		t.Errorf("got %+v", found.Cards[0])
	}
}

func TestUsageGivesEachProcessOnce(t *testing.T) {
	b, _, devices := newDGX(t, Options{})
	d := devices[0]
	d.GetUtilizationRatesFunc = func() (nvml.Utilization, nvml.Return) { return nvml.Utilization{Gpu: 75}, nvml.SUCCESS }
	d.GetComputeRunningProcessesFunc = func() ([]nvml.ProcessInfo, nvml.Return) {
		return []nvml.ProcessInfo{{Pid: 1, UsedGpuMemory: 100}, {Pid: 2, UsedGpuMemory: math.MaxUint64}}, nvml.SUCCESS
	}
	d.GetGraphicsRunningProcessesFunc = func() ([]nvml.ProcessInfo, nvml.Return) {
		return []nvml.ProcessInfo{{Pid: 1, UsedGpuMemory: 100}}, nvml.SUCCESS
	}
	for status, busy := range map[nvml.Return]float64{nvml.SUCCESS: 0.75, nvml.ERROR_NOT_FOUND: 0} {
		d.GetProcessUtilizationFunc = func(uint64) ([]nvml.ProcessUtilizationSample, nvml.Return) {
			return []nvml.ProcessUtilizationSample{{Pid: 1, SmUtil: 50}, {Pid: 1, SmUtil: 100}}, status
		}
		got, err := b.Usage(d.UUID, time.Now())
		must.Succeed(t, err)
		if diff := cmp.Diff(gpu.Usage{Memory: 3 << 30, Busy: 0.75, Processes: []gpu.Process{{PID: 1, Memory: 100, Busy: busy}, {PID: 2}}}, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestMemoryIsReadWithoutUtilisation(t *testing.T) {
	b, _, devices := newDGX(t, Options{})
	d := devices[0]
	d.GetComputeRunningProcessesFunc = func() ([]nvml.ProcessInfo, nvml.Return) {
		return []nvml.ProcessInfo{{Pid: 1, UsedGpuMemory: 100}}, nvml.SUCCESS
	}
	d.GetGraphicsRunningProcessesFunc = func() ([]nvml.ProcessInfo, nvml.Return) { return nil, nvml.SUCCESS }
	for name, test := range map[string]struct {
		card, processes       nvml.Return
		cardBusy, processBusy float64
	}{
		"the processes' figures stand in for the card's": {nvml.ERROR_UNKNOWN, nvml.SUCCESS, 0.5, 0.5},
		"samples that come with an error are not used":   {nvml.SUCCESS, nvml.ERROR_UNKNOWN, 0.75, 0},
		"both fail": {nvml.ERROR_UNKNOWN, nvml.ERROR_NO_PERMISSION, 0, 0},
	} {
		d.GetUtilizationRatesFunc = func() (nvml.Utilization, nvml.Return) { return nvml.Utilization{Gpu: 75}, test.card }
		d.GetProcessUtilizationFunc = func(uint64) ([]nvml.ProcessUtilizationSample, nvml.Return) {
			return []nvml.ProcessUtilizationSample{{Pid: 1, SmUtil: 50}}, test.processes
		}
		got, err := b.Usage(d.UUID, time.Now())
		must.Succeed(t, err)
		want := gpu.Usage{Memory: 3 << 30, Busy: test.cardBusy, Processes: []gpu.Process{{PID: 1, Memory: 100, Busy: test.processBusy}}, BusyErr: nvml.ERROR_UNKNOWN}
		if diff := cmp.Diff(want, got, cmpopts.EquateErrors()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestCheckFailsOnlyTheBadCards(t *testing.T) {
	b, _, devices := newDGX(t, Options{})
	devices[0].GetMemoryInfo_v2Func = func() (nvml.Memory_v2, nvml.Return) { return nvml.Memory_v2{}, nvml.ERROR_GPU_IS_LOST }
	devices[1].GetRemappedRowsFunc = func() (int, int, bool, bool, nvml.Return) { return 0, 1, true, false, nvml.SUCCESS }
	devices[2].GetFieldValuesFunc = func(fields []nvml.FieldValue) nvml.Return {
		fields[0].Value[0] = byte(nvml.GPU_RECOVERY_ACTION_GPU_RESET)
		return nvml.SUCCESS
	}
	for i, device := range devices {
		if err := b.Check(device.UUID); (err != nil) != (i < 3) {
			t.Errorf("card %d: %v", i, err)
		}
	}
}

func TestAnXidNamesItsCard(t *testing.T) {
	b, server, devices := newDGX(t, Options{})
	var subscribed []nvml.Device
	for _, device := range devices {
		device.RegisterEventsFunc = func(uint64, nvml.EventSet) nvml.Return {
			subscribed = append(subscribed, device)
			return nvml.SUCCESS
		}
	}
	server.EventSetCreateFunc = func() (nvml.EventSet, nvml.Return) {
		return &mock.EventSet{
			WaitFunc: func(uint32) (nvml.EventData, nvml.Return) {
				return nvml.EventData{Device: subscribed[7], EventData: 79}, nvml.SUCCESS
			},
			FreeFunc: func() nvml.Return { return nvml.SUCCESS },
		}, nvml.SUCCESS
	}
	_, err := b.Discover()
	must.Succeed(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var got gpu.Xid
	must.Succeed(t, b.WatchXids(ctx, func(xid gpu.Xid) { got = xid; cancel() }))
	if want := (gpu.Xid{UUID: devices[7].UUID, Code: 79}); got != want {
		t.Errorf("got %v", got)
	}
}

func TestCgroupLimitsNeedANewDriver(t *testing.T) {
	b, server, devices := newDGX(t, Options{})
	var got []any
	devices[0].SetMemoryLimits_v1Func = func(cgroup string, soft, hard uint64) nvml.Return {
		got = append(got, cgroup, soft, hard)
		return nvml.SUCCESS
	}
	must.Succeed(t, b.LimitCgroup(devices[0].UUID, "/cgroup", 5))
	server.LookupSymbolFunc = func(string) error { return errors.New("undefined symbol") }
	if err := b.LimitCgroup(devices[0].UUID, "/cgroup", 6); !errors.Is(err, gpu.ErrNotSupported) {
		t.Errorf("got %v", err)
	}
	if diff := cmp.Diff([]any{"/cgroup", uint64(0), uint64(5)}, got); diff != "" {
		t.Error(diff)
	}
}

func touch(t *testing.T, root string, paths ...string) {
	t.Helper()
	for _, path := range paths {
		path = filepath.Join(root, path)
		must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must.Succeed(t, os.WriteFile(path, nil, 0o600))
	}
}

func TestTheDriverIsFoundWhereEachPlatformPutsIt(t *testing.T) {
	for library, want := range map[string]string{
		"usr/lib/x86_64-linux-gnu":         "/",
		"run/nvidia/driver/usr/lib64":      "/run/nvidia/driver",
		"home/kubernetes/bin/nvidia/lib64": "/home/kubernetes/bin/nvidia",
	} {
		host := t.TempDir()
		touch(t, host, filepath.Join(library, libraryName))
		if got, _, err := findDriver(Options{HostRoot: host}); got != want {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
		if _, _, err := findDriver(Options{HostRoot: host, DriverRoot: "/opt/driver"}); err == nil || !strings.Contains(err.Error(), "under /opt/driver") {
			t.Errorf("a wrong setting gave %v", err)
		}
	}
}

func TestEditsHoldHostPathsAndOnlyTheGrantedCard(t *testing.T) {
	host := t.TempDir()
	b, server, devices := newDGX(t, Options{HostRoot: host, DriverRoot: "/run/nvidia/driver"})
	driver, libcuda := filepath.Join(host, b.DriverRoot), "/usr/lib64/libcuda.so."+server.DriverVersion
	// Driver 535 has this library, which the toolkit finds both by its name and by its version.
	touch(t, driver, libcuda, "/usr/lib64/libnvidia-vulkan-producer.so."+server.DriverVersion, "dev/placeholder")
	for minor, name := range []string{"nvidia0", "nvidia1", "nvidiactl", "nvidia-uvm"} {
		if err := unix.Mknod(filepath.Join(driver, "dev", name), unix.S_IFCHR, int(unix.Mkdev(195, uint32(minor)))); err != nil {
			t.Skipf("making device nodes needs root: %v", err)
		}
	}
	if _, err := b.ContainerEdits(nil); err == nil || !strings.Contains(err.Error(), "Container Toolkit") {
		t.Errorf("with no toolkit: %v", err)
	}
	const hook = "/usr/local/nvidia/toolkit/nvidia-cdi-hook"
	touch(t, host, hook)

	if _, err := b.ContainerEdits([]string{devices[2].UUID}); err == nil || !strings.Contains(err.Error(), "has no device node") {
		t.Errorf("with no node for the card: %v", err)
	}

	edits, err := b.ContainerEdits([]string{devices[1].UUID})
	must.Succeed(t, err)
	mounted := map[string]bool{}
	for _, mount := range edits.Mounts {
		if mounted[mount.ContainerPath] {
			t.Errorf("the runtime would refuse a second mount at %s", mount.ContainerPath)
		}
		mounted[mount.ContainerPath] = true
	}
	var nodes []string
	for _, node := range edits.DeviceNodes {
		nodes = append(nodes, fmt.Sprintf("%s %d:%d", node.Path, node.Major, node.Minor))
	}
	if diff := cmp.Diff([]string{"/dev/nvidia-uvm 195:3", "/dev/nvidiactl 195:2", "/dev/nvidia1 195:1"}, nodes); diff != "" {
		t.Error(diff)
	}
	if !slices.ContainsFunc(edits.Mounts, func(m *cdi.Mount) bool { return m.HostPath == b.DriverRoot+libcuda && m.ContainerPath == libcuda }) {
		t.Errorf("libcuda is not among %d mounts", len(edits.Mounts))
	}
	if !slices.ContainsFunc(edits.Hooks, func(h *cdi.Hook) bool { return h.Path == hook && slices.Contains(h.Args, "update-ldcache") }) {
		t.Error("nothing refreshes the loader's cache")
	}
	for _, h := range edits.Hooks {
		if h.HookName != "createContainer" {
			t.Errorf("the runtime hook would refuse %v", h)
		}
	}
}
