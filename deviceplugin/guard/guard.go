// Package guard keeps a container that asked for a share from being created without it.
//
// A runtime drops a hook that dies or is slow, and goes on without it. Only a refusal at creation is retried
// whatever the pod's restart policy, so a second plugin, in a process of its own, checks the hook's work.
// It imports nothing of Kubernetes, which keeps that process small.
package guard

import (
	"context"
	"errors"

	nri "github.com/containerd/nri/pkg/api"

	"gpushare.io/gpushare/deviceplugin/connection"
)

// Mark is a container annotation, which a pod's author cannot set.
type Mark string

const (
	// Asked comes from Allocate: the container has tokens.
	Asked Mark = "gpushare.io/asked"
	// Granted comes with the hook's adjustment, and so proves that the runtime took it.
	Granted Mark = "gpushare.io/granted"
)

// HookIndex puts the hook late among the runtime's plugins, so that no other undoes a limit. The guard comes next.
const HookIndex, guardIndex = "90", "91"

// ErrMissed is the refusal of a container that the hook should have edited.
var ErrMissed = errors.New("gpushare: the node's agent did not answer, so the container would have no GPU")

// On reports whether a container has the mark.
func (m Mark) On(container *nri.Container) bool { return container.GetAnnotations()[string(m)] != "" }

// Check fails for a container that asked for a share, and that the hook has not edited.
func Check(container *nri.Container) error {
	if Asked.On(container) && !Granted.On(container) {
		return ErrMissed
	}
	return nil
}

// Run serves the runtime at its NRI socket until ctx ends.
func Run(ctx context.Context, socket string) {
	plugin := connection.NRI{Name: "gpushare-guard", Index: guardIndex, Handlers: guard{}}
	connection.KeepUp(ctx, "guard", func(ctx context.Context) error { return plugin.Serve(ctx, socket) })
}

type guard struct{}

// CreateContainer sees the container as the plugins before it have left it.
func (guard) CreateContainer(_ context.Context, _ *nri.PodSandbox, container *nri.Container) (*nri.ContainerAdjustment, []*nri.ContainerUpdate, error) {
	return nil, nil, Check(container)
}
