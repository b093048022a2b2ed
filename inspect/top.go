package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gpushare.io/gpushare/scheduler/book"
)

// TopOptions narrow [Client.Top]. The zero value is the whole cluster.
type TopOptions struct {
	// Namespace keeps only its pods, and the cards that they are on.
	Namespace string
	// Nodes are names as people give them to kubectl.
	Nodes []string
	// Selector is a label selector for nodes.
	Selector string
	// Limit is the most nodes to show, and so the most agents to ask. Zero is no limit.
	Limit int
	// Containers shows every card and container, however many nodes there are.
	Containers bool
}

// scene is what the API server would tell of the nodes and pods in view.
type scene struct {
	// namespace is empty if pods has those of every namespace.
	namespace string
	pods      []*book.Pod
	machines  []machine
	// blind is whether nodes could not be listed.
	blind         bool
	components    []component
	componentsErr error
}

// Top reads what is booked from the API server, and what is used from the agents of the nodes that it shows.
func (c *Client) Top(ctx context.Context, options TopOptions) (*Overview, error) {
	options, err := options.read()
	if err != nil {
		return nil, err
	}
	s, err := c.readScene(ctx, options)
	if err != nil {
		return nil, err
	}
	o := &Overview{Version: reportVersion, Time: c.now(), Namespace: s.namespace, Nodes: []Node{}, Waiting: []Waiting{}}
	if s.namespace != options.Namespace {
		o.note("Only namespace %s is shown: you may not list pods in all. %s", s.namespace, askForRights)
	}
	if s.blind {
		o.note("You may not list nodes, so their idle GPUs and their faults are not shown.")
	}
	o.fill(s, options)
	o.keep(options.Limit)
	o.brief = len(o.Nodes) > maxDetailedNodes && !options.Containers && s.namespace == "" && len(options.Nodes) == 0
	c.measure(ctx, o, s)
	return o, ctx.Err()
}

func (c *Client) readScene(ctx context.Context, options TopOptions) (*scene, error) {
	s := &scene{namespace: options.Namespace}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if s.machines, err = c.machines(ctx, options.Selector, options.Nodes...); apierrors.IsForbidden(err) && options.Selector == "" {
			s.blind = true
			return nil
		}
		return err
	})
	group.Go(func() (err error) {
		if s.pods, err = c.tenants(ctx, s.namespace, options.Nodes...); apierrors.IsForbidden(err) && s.namespace == "" {
			s.namespace = c.Namespace
			s.pods, err = c.tenants(ctx, s.namespace, options.Nodes...)
		}
		return err
	})
	group.Go(func() error {
		s.components, s.componentsErr = c.components(ctx, options.Nodes...)
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	withLabels := ""
	if options.Selector != "" {
		withLabels = " with those labels"
	}
	for _, name := range options.Nodes {
		if !s.blind && !slices.ContainsFunc(s.machines, func(m machine) bool { return m.Name == name && m.known }) {
			return nil, fmt.Errorf("no node %.253q%s has GPUs from gpushare", name, withLabels)
		}
	}
	return s, nil
}

// keep drops all but limit nodes. It keeps those with a problem, and then the fullest.
func (o *Overview) keep(limit int) {
	if limit > 0 && len(o.Nodes) > limit {
		slices.SortFunc(o.Nodes, func(a, b Node) int {
			return cmp.Or(cmp.Compare(min(len(b.Problems), 1), min(len(a.Problems), 1)), cmp.Compare(b.held.Shares, a.held.Shares), strings.Compare(a.Name, b.Name))
		})
		o.Nodes = o.Nodes[:limit]
		o.note("Shown are %d of %d nodes: those with a problem, then the fullest. Name nodes, or use --selector or --limit.", limit, o.Totals.Nodes)
	}
	slices.SortFunc(o.Nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
}

// measure adds what the agents know.
func (c *Client) measure(ctx context.Context, o *Overview, s *scene) {
	names := make([]string, len(o.Nodes))
	for i, node := range o.Nodes {
		names[i] = node.Name
	}
	var answers map[string]answer
	err := s.componentsErr
	if err == nil {
		answers, err = c.askAgents(ctx, s.components, names, topMetrics(s.blind))
	}
	if err != nil && len(names) > 0 {
		o.note("Use is unknown: %s", c.whyUnread(err))
	}
	silent := 0
	for i := range o.Nodes {
		node := &o.Nodes[i]
		answer := answers[node.Name]
		if errors.Is(answer.err, errSilent) {
			silent++
		}
		if answer.err != nil {
			node.Problems = append(node.Problems, "use is unknown: its agent "+answer.err.Error())
		}
		for j := range node.GPUs {
			node.GPUs[j].measure(answer.reading)
		}
	}
	if silent > 0 && silent == len(names) {
		o.note("No agent answers. A firewall may keep the API server from their pods: `gpushare doctor` names the port.")
	}
}

// topMetrics are no more than it needs: on a large cluster, reading them is most of its work.
func topMetrics(blind bool) []string {
	metrics := []string{
		ofCard + memoryUsed, ofCard + computeRatio, metricShares, metricBooked,
		ofContainer + memoryUsed, ofContainer + computeRatio, metricDenied,
	}
	if blind {
		return append(metrics, metricInfo, metricUsable)
	}
	return metrics
}
