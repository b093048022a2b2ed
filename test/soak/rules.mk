PODS ?= 2000
SEED ?= 1

.PHONY: soak soak-uninstall

soak: cluster-tools build ## Churn PODS pods on a local cluster while its parts are killed at moments that SEED picks
	$(CLUSTER_TEST) -v -timeout=0 -run=TestSoak ./test/soak -pods=$(PODS) -seed=$(SEED) -containerd=$(CONTAINERD)

soak-uninstall: cluster-tools build ## Uninstall under a running pod, and wait the seven minutes until nothing is left
	$(CLUSTER_TEST) -v -timeout=0 -run=TestUninstall ./test/soak -containerd=$(CONTAINERD)
