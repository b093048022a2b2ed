package extender

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/leader"
)

// confirmWithin is how long after sending a bind we can be sure that it has landed or never will.
const confirmWithin = 2 * leader.WriteTimeout

// Bind checks the pod's place once more, and gives it the node and its cards in one write.
func (e *Extender) Bind(ctx context.Context, uid types.UID, node string) error {
	pod, cards, err := e.commit(ctx, uid, node)
	if err != nil {
		e.Metrics.binds.WithLabelValues("outdated").Inc()
		return err
	}
	if err := e.Pods.Bind(ctx, pod, node, cards); err != nil {
		if isRefusal(err) {
			e.Book.Locked(func() { e.Book.Release(uid) })
		}
		e.Metrics.binds.WithLabelValues("failed").Inc()
		return fmt.Errorf("bind %s to %s: %w", pod, node, err)
	}
	e.Metrics.binds.WithLabelValues("bound").Inc()
	return nil
}

// commit makes the pod's place binding. For a member it waits until the rest of the gang has come this far.
func (e *Extender) commit(ctx context.Context, uid types.UID, node string) (*book.Pod, api.Placement, error) {
	e.Book.Lock()
	if e.Gangs == nil {
		defer e.Book.Unlock()
		return e.Book.Commit(uid, node, confirmWithin)
	}
	verdicts := e.Gangs.Commit(uid, node, confirmWithin)
	e.Book.Unlock()
	select {
	case verdict := <-verdicts:
		return verdict.Pod, verdict.Cards, verdict.Err
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

// isRefusal reports whether the API server surely did not bind the pod.
// A conflict is not sure: the client may have repeated a write that had landed.
func isRefusal(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	code := status.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError && code != http.StatusConflict
}
