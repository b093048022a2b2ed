//go:build e2e

package e2e

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	nri "github.com/containerd/nri/pkg/api"
	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/deviceplugin/connection"
	"gpushare.io/gpushare/deviceplugin/guard"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

// ambush is a runtime plugin that comes before the hook. So it strikes after the kubelet has asked the agent's leave.
type ambush struct {
	namespace string
	connected chan struct{}
	strike    func() error
}

func (a ambush) Synchronize(context.Context, []*nri.PodSandbox, []*nri.Container) ([]*nri.ContainerUpdate, error) {
	close(a.connected)
	return nil, nil
}

func (a ambush) CreateContainer(_ context.Context, pod *nri.PodSandbox, _ *nri.Container) (*nri.ContainerAdjustment, []*nri.ContainerUpdate, error) {
	if pod.GetNamespace() != a.namespace {
		return nil, nil, nil
	}
	return nil, nil, a.strike()
}

func TestJobWhoseCreationMissesTheAgentIsTriedAgain(t *testing.T) {
	node := local.Nodes[0]
	for name, signal := range map[string]string{"the agent dies": "KILL", "the agent hangs": "STOP"} {
		t.Run(name, func(t *testing.T) {
			ns := NewNamespace(t, local)
			agent, err := node.AgentPID(t.Context())
			must.Succeed(t, err)
			trap := ambush{ns.Name, make(chan struct{}), sync.OnceValue(func() error { return node.Signal(t.Context(), signal, agent) })}
			ended := make(chan error, 1)
			go func() {
				ended <- connection.NRI{Name: "ambush", Index: "10", Handlers: trap}.Serve(t.Context(), node.Path("/run/nri/nri.sock"))
			}()
			select {
			case <-trap.connected:
			case err := <-ended:
				t.Fatal(errors.Join(errors.New("the ambush did not connect"), err))
			}

			job := ns.Create(Pod("job").Share(25).On(node.Name).Once())
			job.Await("to be created, or refused", func(pod *corev1.Pod) error {
				if !slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
					return status.State.Waiting == nil || status.State.Waiting.Reason != "ContainerCreating"
				}) {
					return errors.New("the runtime has not answered")
				}
				return nil
			})
			if signal == "STOP" {
				must.Succeed(t, node.Signal(t.Context(), "CONT", agent))
			}
			job.Expect(Main, Grant{Share: 25, Memory: 20 * GiB})
			job.AwaitEvent(guard.ErrMissed.Error())
			must.Succeed(t, local.AwaitGPUShare(t.Context()))
		})
	}
}
