package cluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/deployments/image"
	"gpushare.io/gpushare/gpu/simulated"
	"gpushare.io/gpushare/test/simdriver"
)

// Where Install puts things.
const (
	Release   = "gpushare"
	Namespace = "gpushare-system"
	// ProductImage is the image that the chart names by default, but for its tag.
	ProductImage = "localhost/gpushare"

	simulatedDriver = "/var/lib/simdriver"
)

// RealGPUs makes Install use the host's NVIDIA driver. The cluster must have just one node.
const RealGPUs = 0

// Install gives each node that many simulated GPUs, installs the chart with the binaries in bin/,
// and waits until pods can ask for a share. Any flags go to helm.
func (c *Cluster) Install(ctx context.Context, gpus int, flags ...string) error {
	flags = append([]string{"--install", "--create-namespace", "--set=image.tag=local"}, flags...)
	if dir := c.options.KubeletDir; dir != "" {
		flags = append(flags, "--set=agent.kubeletDir="+dir)
	}
	group, groupCtx := errgroup.WithContext(ctx)
	switch {
	case gpus != RealGPUs:
		flags = append(flags, "--set=agent.simulatedDriver="+simulatedDriver)
		for _, node := range c.Nodes {
			machine := simulated.Machine{Name: node.Name, GPUs: gpus, DriverVersion: simdriver.RecordedVersion}
			group.Go(func() error { return simdriver.Install(node.DriverRoot(), machine) })
		}
	case len(c.Nodes) != 1:
		return errors.New("with real GPUs the cluster must have one node, or each card would be offered twice")
	}
	group.Go(func() error { return c.loadProductImages(groupCtx) })
	if err := group.Wait(); err != nil {
		return err
	}
	return c.Upgrade(ctx, flags...)
}

// Upgrade runs `helm upgrade` on the release, keeping its values, and waits for the rollout.
func (c *Cluster) Upgrade(ctx context.Context, flags ...string) error {
	chart := filepath.Join(c.Checkout, "deployments/helm/gpushare")
	if _, err := c.Helm(ctx, append([]string{"upgrade", Release, chart, "--reuse-values"}, flags...)...); err != nil {
		return err
	}
	return c.AwaitGPUShare(ctx)
}

// AwaitGPUShare waits until the chart's pods are up to date and every node offers its GPUs.
func (c *Cluster) AwaitGPUShare(ctx context.Context) error {
	err := Await(ctx, "gpushare", func(ctx context.Context) error {
		if err := c.checkRollout(ctx); err != nil {
			return err
		}
		for _, node := range c.Nodes {
			if err := node.checkOffersGPUs(ctx); err != nil {
				return err
			}
		}
		return c.checkWebhook(ctx)
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	pods, podsErr := c.Kubectl(ctx, "--namespace", Namespace, "get", "pods,events")
	logs, logsErr := c.Kubectl(ctx, "--namespace", Namespace, "logs", "--selector=app.kubernetes.io/name=gpushare", "--all-containers", "--prefix", "--ignore-errors")
	return errors.Join(fmt.Errorf("%w\n%s%s", err, pods, logs), podsErr, logsErr)
}

func (c *Cluster) loadProductImages(ctx context.Context) error {
	version, err := output(exec.CommandContext(ctx, c.Tool("kube-scheduler"), "--version"))
	if err != nil {
		return err
	}
	// It goes by the name that the chart would pull.
	scheduler := image.New("registry.k8s.io/kube-scheduler:"+strings.TrimSpace(strings.TrimPrefix(version, "Kubernetes"))).
		AddProgram("/usr/local/bin/kube-scheduler", c.Tool("kube-scheduler"))
	return c.LoadImages(ctx, scheduler, image.Product(ProductImage+":local", c.Checkout))
}

// DriverRoot returns where the host finds the node's simulated driver.
func (n *Node) DriverRoot() string {
	return filepath.Join(n.cluster.dir, "machines", n.Name, strings.TrimPrefix(simulatedDriver, "/var"))
}

// Inventory returns what the node's agent has published.
func (n *Node) Inventory(ctx context.Context) (api.Inventory, error) {
	node, err := n.cluster.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	if err != nil {
		return api.Inventory{}, err
	}
	return api.ParseInventory(node.Annotations)
}

// Kubectl runs kubectl as the administrator, and returns what it printed.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return output(c.KubectlCommand(ctx, args...))
}

// KubectlCommand is Kubectl for callers that need its input or its warnings.
func (c *Cluster) KubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	flags := []string{"--kubeconfig=" + c.Kubeconfig, "--cache-dir=" + filepath.Join(c.dir, "cache")}
	return exec.CommandContext(ctx, c.Tool("kubectl"), append(flags, args...)...)
}

// Helm runs helm in the release's namespace, apart from the user's own settings.
func (c *Cluster) Helm(ctx context.Context, args ...string) (string, error) {
	helm := exec.CommandContext(ctx, c.Tool("helm"), args...)
	helm.Env = []string{"HOME=" + c.dir, "KUBECONFIG=" + c.Kubeconfig, "HELM_NAMESPACE=" + Namespace}
	return output(helm)
}
