package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

func checkVersions(s *survey, f *findings) {
	if cluster := "Kubernetes " + s.kubernetes.String(); olderThan(s.kubernetes.String(), 1, 30) {
		f.add(Failure, cluster+" is too old", "Upgrade to Kubernetes 1.30 or later.")
	} else {
		f.ok(cluster)
	}
	images := map[string]bool{}
	for _, p := range s.components {
		images[p.image] = true
		checkKubeScheduler(s, f, p.kubeSchedulerImage)
	}
	if names := slices.Sorted(maps.Keys(images)); len(names) == 1 {
		f.ok("Every gpushare pod runs " + names[0])
	} else if len(names) > 1 {
		f.add(Warning, "gpushare's pods run different images: "+someOf(names),
			"Wait for the upgrade to end. If it is stuck, `kubectl get pods -n "+s.namespace+"` shows on what.")
	}
}

// checkKubeScheduler applies Kubernetes' rule: the API server's minor version, or the one before.
func checkKubeScheduler(s *survey, f *findings, image string) {
	name, _, _ := strings.Cut(image, "@")
	own, err := version.ParseGeneric(name[strings.LastIndex(name, ":")+1:])
	if err != nil || own.Minor() == s.kubernetes.Minor() {
		return
	}
	level := Failure
	if own.Minor()+1 == s.kubernetes.Minor() {
		level = Warning
	}
	f.add(level, fmt.Sprintf("gpushare's kube-scheduler is %s, and the cluster is %s", own, s.kubernetes),
		"Run `helm upgrade`, with scheduler.kubeScheduler.image.tag empty, so that it follows the cluster.")
}

// canSeeRelease reports whether there are pods to check.
func canSeeRelease(s *survey, f *findings) bool {
	if s.componentsErr != nil {
		f.add(Unknown, "gpushare's pods were not checked: "+s.componentsErr.Error(), askForRights)
	}
	return s.componentsErr == nil && s.installed()
}

func checkAgents(s *survey, f *findings) {
	if !canSeeRelease(s, f) {
		return
	}
	look := "`kubectl describe pod` and `kubectl logs`, in " + s.namespace + ", say why."
	for _, m := range s.ours() {
		agent, present := s.agents[m.Name]
		switch complaints := m.complaints(f.check); {
		case !present && s.guessed:
		case !present:
			f.add(Warning, "The node has no agent", "See that agent.nodeSelector and agent.tolerations admit it, and that "+
				s.namespace+" allows privileged pods (pod-security.kubernetes.io/enforce=privileged).", m.Name)
		case agent.trouble != "":
			f.add(Failure, "The agent is not ready: "+agent.trouble, look+" A failed mount of device-plugins needs agent.devicePluginDir.", m.Name)
		case m.Invalid != nil:
			f.add(Failure, m.Invalid.Error(), "Use a gpushare command as new as the agents.", m.Name)
		case len(complaints) > 0:
			f.add(Failure, strings.Join(complaints, "; "), "Set agent.kubeletDir and agent.devicePluginDir to the kubelet's directories.", m.Name)
		case s.answers[m.Name].err != nil:
			f.add(Warning, "The agent "+s.answers[m.Name].err.Error()+", so `gpushare top` cannot show use",
				fmt.Sprintf("Let the API server reach port %d of pods in %s. If it can, the agent's log says more.", agent.metricsPort, s.namespace), m.Name)
		case !m.Inventory.Ready:
			f.add(Warning, "The agent runs, and offers no GPUs", "If no other finding says why, "+look, m.Name)
		case s.replacements[m.Name].trouble != "":
			f.add(Warning, "The agent's replacement is not ready: "+s.replacements[m.Name].trouble, "If that lasts, see that image.tag names this chart's image. "+look, m.Name)
		default:
			f.ok("The agent is ready", m.Name)
		}
	}
}

func checkScheduler(s *survey, f *findings) {
	if s.componentsErr != nil || !s.installed() {
		return
	}
	look := "See `kubectl logs -n " + s.namespace + " -l " + labelComponent + "=scheduler --all-containers`, and the pods' events."
	var troubles []string
	ready := 0
	for _, p := range s.components {
		if p.role == roleScheduler && p.trouble == "" {
			ready++
		} else if p.role == roleScheduler {
			troubles = append(troubles, p.name+" is "+p.trouble)
		}
	}
	heard, leaders := 0, 0
	for _, answer := range s.schedulers {
		if answer.err == nil {
			heard, leaders = heard+1, leaders+int(answer.of(subject{})[metricLeader])
		}
	}
	switch {
	case ready == 0:
		f.add(Failure, strings.Join(append([]string{"No replica is ready, so no pod can get a share"}, troubles...), "; "), look)
	case leaders == 0 && heard == ready:
		f.add(Failure, "No replica leads, so pods wait", "A handover takes seconds, so try again. "+look)
	case len(troubles) > 0:
		f.add(Warning, someOf(troubles), look)
	case leaders == 0:
		f.add(Unknown, count(ready, "replica")+" ready, but not all could be asked which leads", look)
	default:
		f.ok(count(ready, "replica") + " ready, and one leads")
	}
}
