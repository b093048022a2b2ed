package scheduler

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"gpushare.io/gpushare/monitor/auth"
	"gpushare.io/gpushare/scheduler/extender"
	"gpushare.io/gpushare/scheduler/placement"
	"gpushare.io/gpushare/scheduler/webhook"
)

// Options configure [Run].
type Options struct {
	// Name is the schedulerName of the pods that we place.
	Name string
	// Pod is the pod that we run in. Its UID is needed only for placeholders.
	Pod corev1.ObjectReference
	// Lease is the name of kube-scheduler's lease, in the pod's namespace.
	Lease  string
	Policy placement.Policy

	Preemption, Placeholders bool
	// GangPatience and GangRepairTime are those of [gang.Options].
	GangPatience, GangRepairTime time.Duration
	Speculation                  Speculation

	// ExtenderPort is on loopback.
	ExtenderPort                  int
	MetricsAddress, HealthAddress string
	// ProtectMetrics puts them behind an [auth.Guard]. They name tenants' gangs.
	ProtectMetrics bool

	// Webhook is not served if it has no name.
	Webhook webhook.Options
}

// Run serves until ctx ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	mgr, err := manager.New(config, manager.Options{
		Metrics:                options.metricsServer(),
		HealthProbeBindAddress: options.HealthAddress,
		Cache:                  options.Webhook.Cache(),
	})
	if err != nil {
		return fmt.Errorf("connect to the API server: %w", err)
	}
	if options.Webhook.Name.Name != "" {
		if err := webhook.AddTo(ctx, mgr, options.Webhook); err != nil {
			return err
		}
	}

	server := extender.NewServer()
	replica, err := newReplica(config, server, options)
	if err != nil {
		return err
	}
	if err := errors.Join(
		metrics.Registry.Register(server.Metrics),
		metrics.Registry.Register(replica.gangMetrics),
		metrics.Registry.Register(replica.moves),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("ping", healthz.Ping),
		mgr.Add(manager.RunnableFunc(replica.follow)),
		mgr.Add(&manager.Server{Name: "extender", Server: &http.Server{
			Addr:              fmt.Sprintf("127.0.0.1:%d", options.ExtenderPort),
			Handler:           server,
			ReadHeaderTimeout: 10 * time.Second,
		}}),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (o Options) metricsServer() metricsserver.Options {
	server := metricsserver.Options{BindAddress: o.MetricsAddress}
	if o.ProtectMetrics {
		server.FilterProvider = func(config *rest.Config, _ *http.Client) (metricsserver.Filter, error) {
			guard, err := auth.NewGuard(config)
			return func(_ logr.Logger, next http.Handler) (http.Handler, error) { return guard.Protect(next), nil }, err
		}
	}
	return server
}
