// Package cluster runs a real Kubernetes on one Linux machine, with no Docker and no virtual machine.
//
// The control plane and each node are a Machine: a set of namespaces in which the host's root is
// read-only. They share one private network with no route out. Nothing outlives the process that
// called Start, however that process ends. It needs root, and the programs of `make tools`.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Options describe a cluster. The zero value is a control plane with no kubelets, on which Node
// objects made by hand stay as they were written.
type Options struct {
	// Nodes is the number of kubelets, named node1, node2 and so on.
	Nodes int
	// Containerd is the major version of the runtime, 1 or 2. The default is 2.
	Containerd int
	// LogDir, if set, receives the logs of every machine and pod when the cluster stops.
	LogDir string
	// KubeletConfig is YAML that is added to each kubelet's configuration.
	KubeletConfig string
	// KubeletDir, if set, is each kubelet's --root-dir, which must be in /var/lib. Install tells the chart.
	KubeletDir string
}

// Cluster is a running local cluster.
type Cluster struct {
	ControlPlane *Machine
	Nodes        []*Node

	// Client and Config have every right and no rate limit.
	Client kubernetes.Interface
	Config *rest.Config
	// Kubeconfig is the path of the same credentials. They work on the host, through a loopback port.
	Kubeconfig string

	// Checkout is the root of the repository.
	Checkout string

	options   Options
	dir       string // every machine sees it at stateDir
	cgroups   []string
	network   *network
	authority *authority
	teardown  []func() error
}

// Start returns once the API server serves and every node is ready. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if options.Containerd == 0 {
		options.Containerd = 2
	}
	c := &Cluster{options: options}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	for _, step := range []func() error{c.checkHost, c.reserveHost, c.createNetwork, c.issueCredentials} {
		if err := step(); err != nil {
			return err
		}
	}
	c.ControlPlane = c.newMachine("control-plane")
	for number := 1; number <= c.options.Nodes; number++ {
		c.Nodes = append(c.Nodes, c.newNode(number))
	}

	group, ctx := errgroup.WithContext(ctx)
	serving := make(chan struct{})
	group.Go(func() error { return c.startControlPlane(ctx, serving) })
	for _, node := range c.Nodes {
		group.Go(func() error { return node.start(ctx, serving) })
	}
	return group.Wait()
}

// Stop ends every process of the cluster, and removes its cgroups and files.
func (c *Cluster) Stop() error {
	var errs []error
	for _, undo := range slices.Backward(c.teardown) {
		errs = append(errs, undo())
	}
	c.teardown = nil
	return errors.Join(errs...)
}

// Tool returns the path of a program that `make tools` installed.
func (c *Cluster) Tool(name string) string {
	return filepath.Join(c.Checkout, ".tools", "bin", name)
}

func (c *Cluster) checkHost() error {
	if os.Geteuid() != 0 {
		return errors.New("the local cluster makes namespaces and cgroups, which needs root: use sudo, as the Makefile does")
	}
	if c.options.Nodes < 0 || c.options.Nodes > maxNodes {
		return fmt.Errorf("the local cluster has 0 to %d nodes, not %d", maxNodes, c.options.Nodes)
	}
	if c.options.Containerd != 1 && c.options.Containerd != 2 {
		return fmt.Errorf("containerd's major version is 1 or 2, not %d", c.options.Containerd)
	}
	var err error
	if c.Checkout, err = findCheckout(); err != nil {
		return err
	}
	needed := []string{c.Tool("busybox"), c.Tool("etcd"), c.Tool("kube-apiserver")}
	if c.options.Nodes > 0 {
		needed = append(needed, c.Tool(fmt.Sprintf("../containerd-%d/containerd", c.options.Containerd)))
	}
	for _, path := range needed {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("run `make tools` first: %w", err)
		}
	}
	return nil
}

func findCheckout() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the local cluster must be started from inside the gpushare repository")
}

// patience is how long anything in the cluster may take, even on a small and busy machine.
const patience = 2 * time.Minute

// Await polls until check succeeds. If it never does, the error is what check last reported.
func Await(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if last == nil || ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w: %w", what, err, last)
	}
	return nil
}
