package inspect

import (
	"fmt"
)

// labelDriver comes from NVIDIA's GPU Feature Discovery.
const labelDriver = "nvidia.com/cuda.driver-version.full"

func checkDriver(s *survey, f *findings) {
	for _, m := range s.ours() {
		driver := m.Labels[labelDriver]
		if r := s.answers[m.Name].reading; r != nil && r.driver != "" {
			driver = r.driver
		}
		complaints := m.complaints(f.check)
		for _, complaint := range complaints {
			f.add(Failure, complaint, "See that nvidia-smi works on the node, with MIG off. For a driver or a toolkit in an unusual place, set agent.driverRoot or agent.cdiHook.", m.Name)
		}
		checkCards(m, f)
		switch {
		case len(complaints) > 0:
		case s.agents[m.Name].simulated:
			f.add(Warning, "The GPUs are simulated", "Outside a test cluster, unset agent.simulatedDriver.", m.Name)
		case driver != "":
			f.ok("NVIDIA driver "+driver, m.Name)
		case len(m.Inventory.Cards) > 0:
			f.ok("The NVIDIA driver works", m.Name)
		default:
			f.add(Unknown, "Nothing reports a driver yet", "Run nvidia-smi on the node, and `nvidia-ctk --version` for a toolkit of 1.17.8 or later.", m.Name)
		}
	}
}

func checkCards(m machine, f *findings) {
	for i, card := range m.Inventory.Cards {
		if card.Fault != "" && !rivalled(card) {
			f.add(Failure, fmt.Sprintf("GPU %d %s", i, card.Fault),
				"Look for an Xid in the node's kernel log, and reset or replace the GPU. It returns to service by itself.", m.Name)
		}
		if card.WholeOnly != "" {
			f.add(Warning, fmt.Sprintf("GPU %d is offered whole only: it %s", i, card.WholeOnly),
				"Remove that cause, such as with `nvidia-smi --compute-mode=DEFAULT`, and restart the node's agent.", m.Name)
		}
	}
}
