package mover

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/transport"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/speculate"
)

const (
	agentPort      = "9400"
	maxScrapeBytes = 16 << 20
	maxScrapes     = 32
	// scrapeTime bounds a whole round, and so the age of what a move is based on.
	scrapeTime = 2 * speculate.Period
)

// NewScraper returns an [Agents.Scrape] that asks the pod directly, past any proxy, with the token in a file if one is named.
func NewScraper(tokenFile string) func(ctx context.Context, ip string) ([]byte, error) {
	client := &http.Client{Transport: &http.Transport{IdleConnTimeout: time.Minute}, Timeout: speculate.Period}
	if tokenFile != "" {
		client.Transport = transport.TokenSourceWrapTransport(transport.NewCachedFileTokenSource(tokenFile))(client.Transport)
	}
	return func(ctx context.Context, ip string) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(ip, agentPort)+"/metrics", nil)
		if err != nil {
			return nil, err
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("the agent answered %s", response.Status)
		}
		return io.ReadAll(io.LimitReader(response.Body, maxScrapeBytes))
	}
}

// readAgents reads the nodes that have a pod to move. What an agent does not give now is unknown, whatever it gave before.
func (m *Mover) readAgents(ctx context.Context, pods []*book.Pod) {
	type scrape struct {
		ip       string
		families map[string]*dto.MetricFamily
		at       time.Time
	}
	scrapes := map[string]*scrape{}
	m.Book.Locked(func() {
		for _, pod := range pods {
			if pod.Movable && pod.Needs.Request.Progress.Name != "" && scrapes[pod.Node] == nil {
				scrapes[pod.Node] = &scrape{ip: m.agentIP(m.Book.Node(pod.Node))}
			}
		}
	})
	ctx, cancel := context.WithTimeout(ctx, scrapeTime)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(maxScrapes)
	for node, s := range scrapes {
		if s.ip == "" {
			continue
		}
		group.Go(func() (err error) {
			if s.families, err = m.scrape(ctx, s.ip); err != nil {
				return fmt.Errorf("node %s: %w", node, err)
			}
			s.at = m.Book.Now()
			return nil
		})
	}
	err := group.Wait()
	if err != nil && !m.deaf {
		slog.Warn("Could not read an agent, so no pod on its node is moved for speed", "error", err)
	}
	readings := map[containerKey]reading{}
	for node, s := range scrapes {
		for key, r := range readingsOf(node, s.families, s.at) {
			readings[key] = r.after(m.readings[key])
		}
	}
	m.readings, m.deaf = readings, err != nil
}

func (m *Mover) scrape(ctx context.Context, ip string) (map[string]*dto.MetricFamily, error) {
	text, err := m.Agents.Scrape(ctx, ip)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	return families, nil
}

// agentIP takes the oldest agent: during an upgrade the new one waits for it.
func (m *Mover) agentIP(node *book.Node) string {
	if node == nil {
		return ""
	}
	ip, oldest := "", int64(math.MaxInt64)
	for booking := range node.Bookings() {
		pod := booking.Pod
		if pod.Namespace == m.Agents.Namespace && pod.Ready && pod.Created.Unix() < oldest && m.Agents.Selector.Matches(pod.Labels) {
			ip, oldest = pod.IP, pod.Created.Unix()
		}
	}
	return ip
}
