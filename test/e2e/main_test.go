//go:build e2e

// Package e2e tests the chart and the binaries in bin/ on a local cluster, with simulated GPUs.
//
// All tests share one cluster. A test that calls t.Parallel may hold up to two cards. Any other
// test has the cluster to itself, and must leave it as it found it.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"gpushare.io/gpushare/test/cluster"
	"gpushare.io/gpushare/test/must"
)

const gpusPerNode = 8

// local is set once, before the first test.
var local *cluster.Cluster

var containerd = flag.Int("containerd", 2, "containerd's major version")

// onOneRuntime is for a test whose outcome does not depend on containerd. It spares the second run.
func onOneRuntime(t *testing.T) {
	t.Helper()
	if *containerd != 2 {
		t.Skip("runs on containerd 2")
	}
}

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m, *containerd); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M, containerd int) (err error) {
	ctx := context.Background()
	logs := fmt.Sprintf("dist/e2e-logs/containerd-%d", containerd)
	options, flags := cluster.Options{Nodes: 2, Containerd: containerd, LogDir: "../../" + logs}, []string{}
	// One run has the defaults and the other has not, for no extra install.
	if containerd == 2 {
		options.KubeletDir, flags = "/var/lib/elsewhere", []string{"--set=metrics.protected=true"}
	}
	if local, err = cluster.Start(ctx, options); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, local.Stop()) }()
	if err := local.Install(ctx, gpusPerNode, flags...); err != nil {
		return err
	}
	if m.Run() != 0 {
		return fmt.Errorf("the cluster's logs are in %s", logs)
	}
	return nil
}

// kubectl also works in a test's cleanup, when its context has ended.
func kubectl(t testing.TB, namespace string, args ...string) string {
	t.Helper()
	out, err := local.Kubectl(context.Background(), append([]string{"--namespace", namespace}, args...)...)
	must.Succeed(t, err)
	return out
}
