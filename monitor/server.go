package monitor

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"gpushare.io/gpushare/monitor/auth"
)

const (
	requestTimeout = 10 * time.Second
	// idleTimeout outlasts the usual time between scrapes. Without one, a peer that vanished would hold its connection.
	idleTimeout = 2 * time.Minute
	maxScrapes  = 8
)

// Server serves /metrics and the probes.
type Server struct {
	http  http.Server
	ready atomic.Bool
}

// Listen starts a server that is alive, and not yet ready. With no guard, anyone may read the metrics.
func Listen(ctx context.Context, address string, metrics prometheus.Gatherer, guard *auth.Guard) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{}
	routes := http.NewServeMux()
	scrape := promhttp.HandlerFor(metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes})
	routes.Handle("GET /metrics", guard.Protect(scrape))
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "the GPU driver is not usable; the agent's log says why", http.StatusServiceUnavailable)
		}
	})
	s.http = http.Server{Handler: routes, ReadHeaderTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout}
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("Metrics and probes are down", "error", err)
		}
	}()
	return s, nil
}

// SetReady sets what /readyz answers.
func (s *Server) SetReady(ready bool) { s.ready.Store(ready) }

// Close stops the server.
func (s *Server) Close() error { return s.http.Close() }
