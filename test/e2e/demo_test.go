//go:build e2e

package e2e

import (
	"context"
	"testing"

	"gpushare.io/gpushare/test/demo"
	"gpushare.io/gpushare/test/must"
)

func TestDemoShowsWhatItClaims(t *testing.T) {
	onOneRuntime(t)
	t.Cleanup(func() {
		_, err := local.Kubectl(context.Background(), "delete", "pods", "--all")
		must.Succeed(t, err)
	})
	must.Succeed(t, demo.Run(t.Context(), local, false, t.Output()))
}
