# Each part of the project keeps its own rules in */*/rules.mk, and may add prerequisites to
# build, lint and bench, or flags to TIDY_FLAGS.

# Simulated GPUs on each node. `make demo` prefers real ones unless this is set.
GPUS ?=
# The major version of containerd for `make demo`, `make cluster` and `make bench`.
CONTAINERD ?= 2
# A pattern that narrows `make e2e` or `make bench`.
RUN ?= .
VERSION := $(shell sed -n 's/^appVersion: //p' deployments/helm/gpushare/Chart.yaml)
IMAGE ?= localhost/gpushare:$(VERSION)

TOOLS := .tools/bin
# Only the programs that start a cluster run as root.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# Compiler flags are the same everywhere, so that the dependencies are compiled once.
GO_BUILD := go build -ldflags=-s
GO_TEST := go test -ldflags=-s -vet=off
# go-nvml binds every call that NVML has deprecated. Setting CGO_CFLAGS would drop Go's default of -O2 -g.
export CGO_CPPFLAGS += -Wno-deprecated-declarations
CLUSTER_TEST := $(GO_TEST) -tags=e2e -count=1 $(if $(SUDO),-exec=$(SUDO))
CLUSTER_FLAGS := --containerd=$(CONTAINERD) $(if $(GPUS),--gpus='$(GPUS)')
TIDY_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iisolation -Iisolation/shim -Igpu/simulated
# conda-forge's clang-tidy comes without stddef.h and its like.
TIDY_FLAGS += -idirafter $(shell $(CC) -print-file-name=include)

# $(call sources,PATTERN) lists the project's own files.
sources = $(shell find * .ci \( -name bin -o -name dist \) -prune -o -name '$(1)' -print)

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help tools build image lint unit e2e test bench demo cluster cluster-down clean
.PHONY: lint-tools cluster-tools e2e-tools localcluster

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.* ## ' $(MAKEFILE_LIST) | sed -E 's/:.* ## /|/' | awk -F'|' '{printf "make %-13s %s\n", $$1, $$2}'

demo: cluster-tools build localcluster ## Show pods sharing a GPU on a real local cluster, then clean up
	$(SUDO) bin/localcluster demo $(CLUSTER_FLAGS)

test: lint unit e2e ## Lint, unit tests and end-to-end tests

build: bin/libgpushare.so ## Build the binaries in bin/
	$(GO_BUILD) -o bin/ ./cmd/...

image: build ## Write the container image, named IMAGE, to dist/gpushare-image.tar
	mkdir -p dist
	go run ./deployments/image/build --name='$(IMAGE)' --output=dist/gpushare-image.tar

cluster: cluster-tools build localcluster ## Leave a local cluster running; use it with .cluster/kubectl
	$(SUDO) bin/localcluster up $(CLUSTER_FLAGS)

cluster-down: ## Stop that cluster
	@[ -x bin/localcluster ] || $(MAKE) localcluster
	$(SUDO) bin/localcluster down

lint: lint-tools cluster-tools ## Check the Go, C, Python and shell code, and the chart
	$(TOOLS)/golangci-lint run
	go vet -tags=e2e ./...
	@echo clang-format
	@$(TOOLS)/clang-format --dry-run --Werror $(call sources,*.[ch]) $(call sources,*.cu) $(call sources,*.cuh)
	@echo clang-tidy
	@printf '%s\n' $(call sources,*.c) | xargs -P "$$(nproc)" -I{} $(TOOLS)/clang-tidy --quiet {} -- $(TIDY_FLAGS)
	$(TOOLS)/ruff check $(call sources,*.py)
	$(TOOLS)/mypy --strict --ignore-missing-imports $(call sources,*.py)
	$(TOOLS)/shellcheck .ci/run $(call sources,*.sh)
	$(TOOLS)/helm lint --strict --kube-version=1.30.0 --set=podMonitor.enabled=true,alerts.enabled=true,dashboard.enabled=true,metrics.protected=true deployments/helm/gpushare

unit: cluster-tools ## Run the tests that need no cluster
	$(GO_TEST) ./...

e2e: e2e-tools build ## Run the end-to-end tests on containerd 2.x and on 1.7
	mkdir -p dist/e2e-logs
	$(CLUSTER_TEST) -run='$(RUN)' ./test/cluster
	$(CLUSTER_TEST) -run='$(RUN)' -timeout=20m -parallel=6 ./test/e2e -containerd=2
	$(CLUSTER_TEST) -run='$(RUN)' -timeout=20m -parallel=6 ./test/e2e -containerd=1

bench: cluster-tools build ## Run every benchmark that needs no GPU, beside its baseline
	$(CLUSTER_TEST) -p=1 -timeout=30m -run='^$$' -bench='$(RUN)' -benchtime=1x ./test/bench -containerd=$(CONTAINERD)

tools: lint-tools e2e-tools ## Fetch what is missing into .tools/

lint-tools:
	test/tools/install.sh lint

cluster-tools:
	test/tools/install.sh cluster containerd-$(CONTAINERD)

e2e-tools:
	test/tools/install.sh cluster containerd-1 containerd-2 libcs

localcluster:
	$(GO_BUILD) -o bin/ ./test/cluster/localcluster

clean: ## Remove what was built, but not the tools
	rm -rf bin dist

include $(wildcard */*/rules.mk)
