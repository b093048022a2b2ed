// Package sweep removes what gpushare wrote into the status of nodes on which it no longer runs.
package sweep

import (
	"context"
	"fmt"
	"io"
	"time"

	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
)

// Options describe a sweep. The zero value sweeps once, at once.
type Options struct {
	// Patience is how long gpushare's pods may take to end.
	Patience time.Duration
	// Linger, if set, is how long the kubelets may take to forget the device plugin.
	Linger time.Duration
	// Namespace and Hook name the chart's objects that run this sweep, if any do.
	Namespace, Hook string
}

// Run sweeps, and tells out how many nodes had something to remove.
func Run(ctx context.Context, core typedcorev1.CoreV1Interface, objects metadata.Interface, options Options, out io.Writer) (err error) {
	var self hook
	if options.Hook != "" {
		if self, err = tieHook(ctx, objects, options.Namespace, options.Hook); err != nil {
			return err
		}
	}
	sweep := func() (int, error) {
		swept, err := sweepNodes(ctx, core, options.Patience)
		if err == nil {
			fmt.Fprintf(out, "Swept %d node(s)\n", swept)
		}
		return swept, err
	}
	if options.Linger == 0 {
		_, err := sweep()
		return err
	}
	if err := linger(ctx, options.Linger, sweep); err != nil || options.Hook == "" {
		return err
	}
	return self.remove(ctx)
}
