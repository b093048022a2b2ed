package inspect

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"gpushare.io/gpushare/api"
)

// gpuLabels are how the GPU Operator, Node Feature Discovery, Karpenter and the clouds mark a node that has a GPU.
var gpuLabels = []string{
	"nvidia.com/gpu.present",
	"nvidia.com/gpu.count",
	"feature.node.kubernetes.io/pci-10de.present",
	"feature.node.kubernetes.io/pci-0302_10de.present",
	"karpenter.k8s.aws/instance-gpu-count",
	"k8s.amazonaws.com/accelerator",
	"cloud.google.com/gke-accelerator",
	"kubernetes.azure.com/accelerator",
}

func (c *Client) gpuMachines(ctx context.Context) (machines []machine, guessed bool, err error) {
	all, err := c.machines(ctx, corev1.LabelOSStable+"!=windows")
	if marked := slices.DeleteFunc(slices.Clone(all), func(m machine) bool { return !m.marked() }); len(marked) > 0 {
		return marked, false, err
	}
	return all, true, err
}

func (m machine) marked() bool {
	return m.known || m.rival ||
		slices.ContainsFunc(gpuLabels, func(label string) bool { return m.Labels[label] != "" && m.Labels[label] != "false" }) ||
		slices.ContainsFunc(m.Taints, func(taint corev1.Taint) bool { return taint.Key == string(api.ResourceGPU) })
}

// complaints returns those of the agent's complaints about the node that belong to a check.
func (m machine) complaints(check string) (parts []string) {
	for _, part := range m.nodeComplaints() {
		belongs := "driver"
		switch {
		case strings.Contains(part, "NRI"):
			belongs = "runtime"
		case strings.Contains(part, "kubelet"):
			belongs = "agents"
		}
		if belongs == check {
			parts = append(parts, part)
		}
	}
	return parts
}

func checkNodes(s *survey, f *findings) {
	switch {
	case s.machinesErr != nil:
		f.add(Unknown, "No node was checked: "+s.machinesErr.Error(), askForRights)
	case s.guessed:
		f.add(Warning, "No node is marked as having an NVIDIA GPU, so all were checked", "Add a GPU node. One that has no mark is fine: the agent finds its GPUs.")
	default:
		f.ok(count(len(s.machines), "GPU node"))
	}
	for _, m := range s.ours() {
		if !m.ready {
			f.add(Warning, "The node is not ready, so what it reports may be old", "See why with `kubectl describe node`.", m.Name)
		}
		if olderThan(m.system.KernelVersion, 4, 14) {
			f.add(Failure, "Linux "+m.system.KernelVersion+" is too old to enforce limits", "Upgrade to Linux 4.14 or later.", m.Name)
		}
	}
}

// olderThan is false for a version that cannot be read.
func olderThan(text string, major, minor uint) bool {
	v, err := version.ParseGeneric(text)
	return err == nil && v.LessThan(version.MajorMinor(major, minor))
}

const enableNRI = `In containerd's config.toml, set disable = false under [plugins."io.containerd.nri.v1.nri"], and restart it.`

func checkRuntime(s *survey, f *findings) {
	for _, m := range s.ours() {
		name, release, _ := strings.Cut(m.system.ContainerRuntimeVersion, "://")
		runtime := strings.TrimSpace(name + " " + release)
		switch complaints := m.complaints(f.check); {
		case len(m.Inventory.Cards) > 0 && len(complaints) == 0:
			f.ok(runtime+", with NRI on", m.Name)
		case name == "containerd" && olderThan(release, 1, 7):
			f.add(Failure, runtime+" has no NRI", "Upgrade to containerd 1.7 or later.", m.Name)
		case len(complaints) > 0:
			f.add(Failure, runtime+": "+strings.Join(complaints, "; "), enableNRI+" If the socket is elsewhere, set agent.nriSocket.", m.Name)
		case name == "containerd" && olderThan(release, 2, 0):
			f.add(Warning, runtime+" has NRI off unless it was turned on", enableNRI, m.Name)
		case name == "containerd":
			f.ok(runtime+", which has NRI on by default", m.Name)
		case name == "cri-o":
			f.add(Warning, runtime+" is untested with gpushare", "Set enable_nri = true under [crio.nri], and try one node first.", m.Name)
		default:
			f.add(Failure, "The runtime "+runtime+" is not known to have NRI", "Use containerd 1.7 or later.", m.Name)
		}
	}
}
