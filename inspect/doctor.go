package inspect

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"
)

// survey is all that the checks judge. They are plain functions of it.
type survey struct {
	kubernetes *version.Version
	// namespace is where gpushare is, or would be.
	namespace string

	// machines are the GPU nodes. If nothing marks any, guessed is set and they are all the Linux nodes.
	machines    []machine
	guessed     bool
	machinesErr error
	// draNodes are where NVIDIA's DRA driver offers GPUs.
	draNodes map[string]bool
	draErr   error

	components    []component
	componentsErr error
	// agents and their replacements are by node.
	agents, replacements map[string]component

	// answers are the ready agents', by node, and schedulers those of the ready replicas. unread says why there are none.
	answers    map[string]answer
	schedulers []answer
	unread     string
	// unasked counts the ready agents past the limit.
	unasked int

	// routed is whether the webhook took a trial pod for gpushare.
	routed   bool
	trialErr error
}

// installed is a guess from the nodes, for a user who may not list gpushare's pods.
func (s *survey) installed() bool {
	return len(s.components) > 0 || s.routed || (s.componentsErr != nil && slices.ContainsFunc(s.machines, func(m machine) bool { return m.known }))
}

// ours leaves out the nodes that a pilot has left to a rival: their state is not gpushare's concern.
func (s *survey) ours() []machine {
	installed := s.installed()
	return slices.DeleteFunc(slices.Clone(s.machines), func(m machine) bool {
		return installed && s.rivalOn(m) != "" && len(m.Inventory.Cards) == 0
	})
}

// Doctor checks whether gpushare can work in the cluster and, if it is installed, whether it does.
// It checks every node's objects, and asks at most limit agents for their metrics. Zero is no limit.
func (c *Client) Doctor(ctx context.Context, limit int) (*Diagnosis, error) {
	s, err := c.survey(ctx, limit)
	if err != nil {
		return nil, err
	}
	return diagnose(s), ctx.Err()
}

func diagnose(s *survey) *Diagnosis {
	d := &Diagnosis{Version: reportVersion}
	if s.installed() || s.componentsErr == nil {
		d.Installed = new(s.installed())
	}
	for _, check := range []struct {
		name string
		run  func(*survey, *findings)
	}{
		{"versions", checkVersions},
		{"nodes", checkNodes},
		{"runtime", checkRuntime},
		{"driver", checkDriver},
		{"rivals", checkRivals},
		{"toolkit", checkToolkit},
		{"agents", checkAgents},
		{"scheduler", checkScheduler},
		{"webhook", checkWebhook},
	} {
		f := findings{check: check.name}
		check.run(s, &f)
		d.Findings = append(d.Findings, f.worstFirst()...)
	}
	return d
}

func (c *Client) survey(ctx context.Context, limit int) (*survey, error) {
	server, err := c.kube.Discovery().ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("asking for the cluster's version: %w", err)
	}
	s := &survey{}
	if s.kubernetes, err = version.ParseGeneric(server.GitVersion); err != nil {
		return nil, err
	}
	var group sync.WaitGroup
	group.Go(func() { s.machines, s.guessed, s.machinesErr = c.gpuMachines(ctx) })
	group.Go(func() { s.components, s.componentsErr = c.components(ctx) })
	group.Go(func() { s.routed, s.trialErr = c.tryPod(ctx) })
	group.Go(func() { s.draNodes, s.draErr = c.draNodes(ctx) })
	group.Wait()
	s.namespace = c.SystemNamespace
	s.agents, s.replacements = agentsByNode(s.components)
	if err := c.surveyMetrics(ctx, s, limit); err != nil {
		s.unread = c.whyUnread(err)
	}
	return s, nil
}

func (c *Client) surveyMetrics(ctx context.Context, s *survey, limit int) (err error) {
	if s.componentsErr != nil {
		return s.componentsErr
	}
	var nodes []string
	for _, m := range s.machines {
		if agent, ok := s.agents[m.Name]; ok && agent.trouble == "" {
			nodes = append(nodes, m.Name)
		}
	}
	asked := spread(nodes, limit)
	s.unasked = len(nodes) - len(asked)
	if s.answers, err = c.askAgents(ctx, s.components, asked, []string{metricInfo, metricUnsafe}); err != nil {
		return err
	}
	ready := slices.DeleteFunc(slices.Clone(s.components), func(p component) bool { return p.role != roleScheduler || p.trouble != "" })
	s.schedulers, err = c.scrapeAll(ctx, ready, []string{metricLeader})
	return err
}

// spread takes names at even steps. They come sorted, so it meets every large pool of nodes.
func spread(names []string, limit int) []string {
	if limit == 0 || len(names) <= limit {
		return names
	}
	taken := make([]string, limit)
	for i := range taken {
		taken[i] = names[i*len(names)/limit]
	}
	return taken
}
