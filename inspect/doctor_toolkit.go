package inspect

import (
	"fmt"
	"strings"

	"gpushare.io/gpushare/api"
)

func checkToolkit(s *survey, f *findings) {
	const byHand = "On a node, see that both accept-nvidia-visible-devices settings are false in /etc/nvidia-container-runtime/config.toml."
	if !s.installed() && s.componentsErr == nil {
		f.add(Unknown, "Only an agent can read the container toolkit's settings", "Run this again once gpushare is installed. "+byHand)
		return
	} else if s.unread != "" {
		f.add(Unknown, "The container toolkit's settings were not read: "+s.unread, byHand)
		return
	}
	if s.unasked > 0 {
		f.add(Unknown, fmt.Sprintf("Only a sample of %s was asked, and %d were not", count(len(s.answers), "agent"), s.unasked), "Ask them all with --limit 0.")
	}
	for _, m := range s.ours() {
		answer, asked := s.answers[m.Name]
		switch {
		case !asked:
		case answer.err != nil:
			f.add(Unknown, "The container toolkit's settings were not read", byHand, m.Name)
		case len(answer.unsafe) == 0:
			f.ok("No unsafe setting in the usual files", m.Name)
		default:
			for _, unsafe := range answer.unsafe {
				f.add(Warning, unsafe.name+" is true in "+unsafe.file+", so "+unsafe.harm(), unsafe.fix(), m.Name)
			}
		}
	}
}

func (s setting) harm() string {
	if strings.HasSuffix(s.name, "volume-mounts") {
		return "a pod that may mount the host's /dev/null can take every GPU, with no limit"
	}
	return "while the agent is away, an image that sets " + api.EnvVisibleDevices + " starts with every GPU"
}

func (s setting) fix() string {
	const caution = " NVIDIA's own device plugin may need the setting on the nodes that it serves."
	if strings.HasPrefix(s.file, "/etc/") {
		return fmt.Sprintf("Run `nvidia-ctk config --in-place --set %s=false` on the node.", s.name) + caution
	}
	return fmt.Sprintf("In the GPU Operator's toolkit.env, set %s to \"false\".", strings.ToUpper(strings.ReplaceAll(s.name, "-", "_"))) + caution
}
