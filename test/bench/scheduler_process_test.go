//go:build e2e

package bench

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// scheduler is the real program on a mock API server, beside an extender that does nothing.
type scheduler struct {
	nodes []string
	// These are URLs.
	extender, metrics, health, baseline string

	client  kubernetes.Interface
	process procfs.Proc
	startup time.Duration
}

// startScheduler returns once the program leads, and has read the cluster.
func startScheduler(b *testing.B, size int) *scheduler {
	b.Helper()
	nodes, addresses := traceNodes(size), freeAddresses(b, 3)
	s := &scheduler{extender: "http://" + addresses[0], metrics: "http://" + addresses[1], health: "http://" + addresses[2]}
	for _, node := range nodes {
		s.nodes = append(s.nodes, node.Object().Name)
	}
	kubeconfig := serveCluster(b, nodes)

	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must.Succeed(b, err)
	config.QPS = -1
	s.client, err = kubernetes.NewForConfig(config)
	must.Succeed(b, err)
	baseline := httptest.NewServer(doNothingExtender(s.client))
	b.Cleanup(baseline.Close)
	s.baseline = baseline.URL

	_, port, _ := strings.Cut(addresses[0], ":")
	command := exec.Command("../../bin/gpushare-scheduler", "--extender-port="+port, "--metrics-address="+addresses[1], "--health-address="+addresses[2])
	command.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
	start := time.Now()
	must.Succeed(b, command.Start())
	b.Cleanup(func() { must.Succeed(b, errors.Join(command.Process.Signal(os.Interrupt), command.Wait())) })
	Eventually(b, "the extender to lead", func(context.Context) error {
		_, err := bodyOf(http.Post(s.extender+"/bind", "application/json", strings.NewReader("{}")))
		return err
	})
	s.startup = time.Since(start)
	s.process, err = procfs.NewProc(command.Process.Pid)
	must.Succeed(b, err)
	return s
}

// readPods is the baseline for the start: it decodes every pod, and keeps none.
func (s *scheduler) readPods(ctx context.Context) error {
	events, err := s.client.CoreV1().Pods("").Watch(ctx, metav1.ListOptions{SendInitialEvents: new(true)})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if event.Type == watch.Bookmark {
			return nil
		}
	}
	return errors.New("the watch ended early")
}

func freeAddresses(b *testing.B, count int) (addresses []string) {
	b.Helper()
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must.Succeed(b, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func (s *scheduler) reportPeak(b *testing.B) {
	b.Helper()
	status, err := s.process.NewStatus()
	must.Succeed(b, err)
	b.ReportMetric(float64(status.VmHWM)/(1<<20), "MiB-peak")
}
