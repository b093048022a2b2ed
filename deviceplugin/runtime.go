package deviceplugin

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"gpushare.io/gpushare/deviceplugin/connection"
	"gpushare.io/gpushare/deviceplugin/guard"
)

// creationWait is how long a container may take from the kubelet to the hook before the connection is doubted.
const creationWait = 20 * time.Second

var errIgnored = errors.New("the runtime creates containers without calling it")

// serveHook connects to the container runtime, and serves until either side hangs up.
func (p *Plugin) serveHook(ctx context.Context) error {
	defer p.set(&p.hooked, false)
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	p.called.Store(false)
	p.expected.Store(nil)
	go func() { hangUp(p.awaitSilence(ctx)) }()
	return connection.NRI{Name: "gpushare", Index: guard.HookIndex, Handlers: hook{p}}.Serve(ctx, p.NRISocket)
}

// awaitSilence returns once a connection's first container is overdue at the hook. If a plugin is slow to synchronize,
// containerd 1.7.24 neither calls it again nor hangs up. Later ones prove nothing: the kubelet also asks leave for
// a container that it then cannot create, as for lack of a Secret.
func (p *Plugin) awaitSilence(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, creationWait, false, func(context.Context) (bool, error) {
		if since := p.expected.Load(); since != nil && !p.called.Load() && time.Since(*since) > creationWait {
			return false, errIgnored
		}
		return false, nil
	})
}
