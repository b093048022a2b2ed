package cluster

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"path"
	"slices"
	"text/template"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

//go:embed config
var nodeConfig embed.FS

// gpuTaint is on every node, as on the GPU nodes of a cloud.
const gpuTaint = "nvidia.com/gpu"

// Node is a machine with the services "containerd" and "kubelet".
type Node struct {
	*Machine
	number int
}

func (c *Cluster) newNode(number int) *Node {
	return &Node{Machine: c.newMachine(fmt.Sprintf("node%d", number)), number: number}
}

func (n *Node) start(ctx context.Context, apiServing <-chan struct{}) error {
	if err := n.configure(); err != nil {
		return err
	}
	if err := n.boot(ctx); err != nil {
		return err
	}
	if err := n.loadBaseImages(ctx); err != nil {
		return err
	}
	select {
	case <-apiServing:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := n.StartService("kubelet", "kubelet", "--config="+n.file("kubelet.yaml"),
		"--kubeconfig="+pkiDir+"/"+n.Name+".kubeconfig", "--node-ip="+nodeIP(n.number), "--v=2", "--root-dir="+n.KubeletDir()); err != nil {
		return err
	}
	return n.await(ctx, "kubelet", n.checkReady)
}

func (n *Node) boot(ctx context.Context) error {
	if err := n.powerOn(); err != nil {
		return err
	}
	if err := n.StartService("containerd", "containerd", "--config="+n.file("containerd.toml")); err != nil {
		return err
	}
	return n.await(ctx, "containerd", func(ctx context.Context) error {
		_, err := n.Run(ctx, "ctr", "--connect-timeout=1s", "version")
		return err
	})
}

// Reboot cuts the node's power and starts it again: every process ends and /run is lost.
func (n *Node) Reboot(ctx context.Context) error {
	if err := n.powerOff(); err != nil {
		return err
	}
	if err := n.boot(ctx); err != nil {
		return err
	}
	return n.StartService("kubelet")
}

// KubeletDir returns the kubelet's root directory on the node.
func (n *Node) KubeletDir() string { return cmp.Or(n.cluster.options.KubeletDir, "/var/lib/kubelet") }

// file returns the path, on the node, of one of its configuration files.
func (n *Node) file(name string) string { return path.Join(stateDir, "machines", n.Name, name) }

func (n *Node) configure() error {
	var openFiles unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &openFiles); err != nil {
		return err
	}
	values := map[string]any{"Name": n.Name, "IP": nodeIP(n.number), "PodRange": podRange(n.number), "MaxOpenFiles": openFiles.Max, "More": n.cluster.options.KubeletConfig}
	for _, name := range []string{"containerd.toml", "kubelet.yaml", "cni/bridge.conflist"} {
		config, err := template.ParseFS(nodeConfig, "config/"+name)
		if err != nil {
			return err
		}
		var content bytes.Buffer
		if err := config.Execute(&content, values); err != nil {
			return err
		}
		if err := n.cluster.writeFile(path.Join("machines", n.Name, name), content.Bytes()); err != nil {
			return err
		}
	}
	return n.cluster.writeKubeconfig(n.Name, apiServerAddress, "system:node:"+n.Name, "system:nodes")
}

func (n *Node) checkReady(ctx context.Context) error {
	node, err := n.cluster.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	// The controllers lift the not-ready taint only after the kubelet reports that it is ready.
	if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key != gpuTaint }) {
		return errors.New("the node is not ready")
	}
	return nil
}
