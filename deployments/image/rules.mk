RELEASE := dist/release
STAGE := dist/stage
ARCHES ?= amd64 arm64
# The agent and the shim need a C compiler for each architecture.
CC_$(shell go env GOHOSTARCH) ?= gcc
CC_amd64 ?= x86_64-linux-gnu-gcc
CC_arm64 ?= aarch64-linux-gnu-gcc
# A release names none of this machine's paths, at the price of compiling everything anew.
RELEASE_BUILD := $(GO_BUILD) -trimpath

.PHONY: release release-start

release: release-start $(ARCHES:%=release-linux-%) $(ARCHES:%=release-darwin-%) ## Write the images, chart, command lines and checksums to dist/release/
	$(TOOLS)/helm package --destination=$(RELEASE) deployments/helm/gpushare
	cd $(RELEASE) && sha256sum -- * >../SHA256SUMS && mv ../SHA256SUMS . && ls -sh1

release-start: cluster-tools
	@for compiler in $(foreach arch,$(ARCHES),$(CC_$(arch))); do command -v $$compiler >/dev/null || { \
		echo "No $$compiler: install it (Debian's gcc-aarch64-linux-gnu or gcc-x86-64-linux-gnu), or narrow ARCHES" >&2; exit 1; }; done
	rm -rf $(RELEASE) $(STAGE)
	mkdir -p $(RELEASE)

# $(call archive,PLATFORM,FILES) packs a command line, which is also a kubectl plugin.
archive = cp LICENSE $(STAGE)/$(1) && ln -sf gpushare $(STAGE)/$(1)/kubectl-gpushare && \
	tar --owner=0 --group=0 -czf $(RELEASE)/gpushare-$(VERSION)-$(1).tar.gz -C $(STAGE)/$(1) LICENSE kubectl-gpushare $(2)

release-linux-%:
	$(MAKE) CC=$(CC_$*) SHIM=$(STAGE)/linux-$*/libgpushare.so $(STAGE)/linux-$*/libgpushare.so
	CGO_ENABLED=1 GOARCH=$* CC=$(CC_$*) $(RELEASE_BUILD) -o $(STAGE)/linux-$*/ ./cmd/...
	go run ./deployments/image/build --name='$(IMAGE)' --bin=$(STAGE)/linux-$* --arch=$* --cc=$(CC_$*) \
		--output=$(RELEASE)/gpushare-image-$(VERSION)-$*.tar
	$(call archive,linux-$*,gpushare libgpushare.so)

release-darwin-%:
	CGO_ENABLED=0 GOOS=darwin GOARCH=$* $(RELEASE_BUILD) -o $(STAGE)/darwin-$*/ ./cmd/gpushare
	$(call archive,darwin-$*,gpushare)
