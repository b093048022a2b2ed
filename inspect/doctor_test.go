package inspect

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/version"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/test/must"
)

func TestDoctorBeforeInstall(t *testing.T) {
	c := &cluster{slices: []resourcev1beta1.ResourceSlice{{Spec: resourcev1beta1.ResourceSliceSpec{NodeName: "n3", Devices: make([]resourcev1beta1.Device, 1)}}}}
	for i, runtime := range []string{"containerd://2.1.4", "containerd://1.7.27-k3s1", "containerd://1.6.33", "cri-o://1.33.0", "docker://27.0.1"} {
		node := &corev1.Node{}
		node.Name, node.Status.NodeInfo.ContainerRuntimeVersion = fmt.Sprint("n", i), runtime
		if i < 2 {
			node.Labels, node.Status.Allocatable = map[string]string{labelDriver: "580.1"}, corev1.ResourceList{api.ResourceGPU: resource.MustParse("8")}
		} else if i < 4 {
			node.Labels = map[string]string{"cloud.google.com/gke-accelerator": "nvidia-l4"}
		}
		c.nodes = append(c.nodes, node)
	}
	diagnosis, err := c.client(t).Doctor(t.Context(), 0)
	must.Succeed(t, err)
	wantPage(t, diagnosis)
}

func TestDoctorWithNoRightsClaimsNothing(t *testing.T) {
	c := busyCluster()
	c.forbidden = []string{"nodes", "pods", "configurations"}
	diagnosis, err := c.client(t).Doctor(t.Context(), 0)
	must.Succeed(t, err)
	wantPage(t, diagnosis)
}

func TestDoctorAsksASampleOfManyAgents(t *testing.T) {
	c := &cluster{metrics: map[string]string{}}
	for _, name := range []string{"a1", "a2", "a3", "b1", "b2", "b3"} {
		c.nodes, c.pods = append(c.nodes, objecttest.Node(name, 1).Object()), append(c.pods, agentOn(name))
		c.metrics["agent-"+name] = series("gpushare_toolkit_", `file="/etc/config.toml",setting="s"`, "setting_unsafe", strings.Count(name, "b"))
	}
	diagnosis, err := c.client(t).Doctor(t.Context(), 2)
	must.Succeed(t, err)
	got := map[Level][]string{}
	for _, f := range diagnosis.Findings {
		if f.Check == "toolkit" {
			got[f.Level] = f.Nodes
		}
	}
	if diff := cmp.Diff(map[Level][]string{OK: {"a1"}, Warning: {"b1"}, Unknown: nil}, got); diff != "" {
		t.Errorf("Nodes by finding (-want +got):\n%s", diff)
	}
}

func TestAnAgentsTroubleMayBeItsSidecars(t *testing.T) {
	waiting := func(reason string) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
	}
	pod := &corev1.Pod{Status: corev1.PodStatus{InitContainerStatuses: waiting("ImagePullBackOff"), ContainerStatuses: waiting("PodInitializing")}}
	if got := troubleOf(pod); got != "ImagePullBackOff" {
		t.Errorf("Got %s", got)
	}
}

func healthySurvey() *survey {
	node := objecttest.Node("a", 1).Object()
	node.Status.NodeInfo = corev1.NodeSystemInfo{ContainerRuntimeVersion: "containerd://1.7.24", KernelVersion: "6.1.0-18-amd64"}
	return &survey{
		kubernetes: version.MustParseGeneric("1.34.3"), namespace: defaultSystemNamespace, routed: true,
		machines: []machine{machineOf(node)},
		components: []component{
			{name: "agent", role: roleAgent, node: "a", image: "gpushare:1"},
			{name: "scheduler", role: roleScheduler, image: "gpushare:1", kubeSchedulerImage: "mirror:5000/kube-scheduler:v1.34.1"},
		},
		answers:    map[string]answer{"a": {reading: &reading{driver: "580.1"}}},
		schedulers: []answer{{reading: &reading{figures: map[subject]figures{{}: {"gpushare_scheduler_leader": 1}}}}},
	}
}

func TestDoctorFindsEachFault(t *testing.T) {
	degrade := func(message string) func(*survey) {
		return func(s *survey) { s.machines[0].degraded, s.machines[0].Inventory.Ready = message, false }
	}
	unreachable := errors.New(`failed calling webhook "route-pod.gpushare.io": timeout`)
	for name, c := range map[string]struct {
		change func(*survey)
		// want is every finding that is not ok, and phrase is in one of them or its fix.
		want, phrase string
	}{
		"none":                    {func(*survey) {}, "", ""},
		"an old cluster":          {func(s *survey) { s.kubernetes = version.MustParseGeneric("1.29.9") }, "fail versions, fail versions", "1.30"},
		"a cluster that moved on": {func(s *survey) { s.kubernetes = version.MustParseGeneric("1.35.0") }, "warn versions", "helm upgrade"},
		"half an upgrade":         {func(s *survey) { s.components[0].image = "gpushare:2" }, "warn versions", "gpushare:1, gpushare:2"},
		"an upgrade that is stuck": {func(s *survey) {
			s.components = append(s.components, component{name: "new", role: roleAgent, node: "a", image: "gpushare:1", trouble: "CrashLoopBackOff"})
		}, "warn agents", "image.tag"},
		"an old kernel":        {func(s *survey) { s.machines[0].system.KernelVersion = "3.10.0-1160.el7" }, "fail nodes", "4.14"},
		"NRI off":              {degrade("the container runtime does not answer at /nri.sock: enable NRI in it"), "fail runtime, warn agents", "disable = false"},
		"another kubelet root": {degrade("the kubelet has not registered the plugin"), "fail agents", "agent.kubeletDir"},
		"no driver":            {degrade("libnvidia-ml.so.1 is missing"), "fail driver, warn agents", "agent.driverRoot"},
		"a failed card": {func(s *survey) {
			s.machines[0].degraded, s.machines[0].Inventory.Cards[0].Fault = "GPU-a-0 had Xid 79", "had Xid 79"
		}, "fail driver", "GPU 0 had Xid 79"},
		"a rival's pod still holds a card": {func(s *survey) { s.machines[0].Inventory.Cards[0].Fault = "is held as nvidia.com/gpu" }, "fail rivals", "devicePlugin.enabled=false"},
		"a DRA driver on the same node":    {func(s *survey) { s.draNodes = map[string]bool{"a": true} }, "fail rivals", "DRA"},
		"no right to see a DRA driver":     {func(s *survey) { s.draErr = errors.New("forbidden") }, "unknown rivals", "DRA driver might"},
		"a pilot beside NVIDIA's plugin": {func(s *survey) {
			other := machine{rival: true, ready: true, system: corev1.NodeSystemInfo{ContainerRuntimeVersion: "containerd://1.6.0"}}
			s.machines = append(s.machines, other)
		}, "", ""},
		"an unsafe toolkit": {func(s *survey) {
			s.answers["a"].unsafe = []setting{{"/usr/local/nvidia/config.toml", "accept-nvidia-visible-devices-as-volume-mounts"}}
		}, "warn toolkit", "ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS"},
		"no agent":                  {func(s *survey) { s.components = s.components[1:] }, "warn agents", "agent.nodeSelector"},
		"a crashing agent":          {func(s *survey) { s.components[0].trouble = "CrashLoopBackOff" }, "fail agents", "CrashLoopBackOff"},
		"a firewall before pods":    {func(s *survey) { s.answers["a"] = answer{err: errSilent} }, "unknown toolkit, warn agents", "reach port"},
		"no right to metrics":       {func(s *survey) { s.answers, s.schedulers, s.unread = nil, nil, "no right" }, "unknown toolkit, unknown scheduler", "no right"},
		"no leader":                 {func(s *survey) { s.schedulers[0].figures = nil }, "fail scheduler", "No replica leads"},
		"no scheduler":              {func(s *survey) { s.components[1].trouble, s.schedulers = "ImagePullBackOff", nil }, "fail scheduler", "ImagePullBackOff"},
		"a blocked webhook":         {func(s *survey) { s.routed, s.trialErr = false, unreachable }, "fail webhook", "9443"},
		"a deleted webhook":         {func(s *survey) { s.routed = false }, "fail webhook", "helm upgrade"},
		"a quota refuses the trial": {func(s *survey) { s.routed, s.trialErr = false, errors.New("exceeded quota") }, "unknown webhook", "--namespace"},
		"a webhook left behind": {func(s *survey) {
			s.routed, s.trialErr, s.components = false, unreachable, nil
		}, "unknown toolkit, fail webhook", "kubectl delete"},
	} {
		t.Run(name, func(t *testing.T) {
			s := healthySurvey()
			c.change(s)
			s.agents, s.replacements = agentsByNode(s.components)
			var got []string
			var text strings.Builder
			for _, f := range diagnose(s).Findings {
				if (f.Level == OK) != (f.Fix == "") {
					t.Errorf("Each finding that is not ok has a fix, and no other: %+v", f)
				}
				if f.Level != OK {
					got = append(got, string(f.Level)+" "+f.Check)
					fmt.Fprintln(&text, f.Message, f.Fix)
				}
			}
			if diff := cmp.Diff(c.want, strings.Join(got, ", ")); diff != "" || !strings.Contains(text.String(), c.phrase) {
				t.Errorf("Want %q in:\n%s(-want +got):\n%s", c.phrase, &text, diff)
			}
		})
	}
}
