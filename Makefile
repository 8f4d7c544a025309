GO ?= go
LINT_VERSION := v2.15.0
LINT := $(CURDIR)/bin/golangci-lint-$(LINT_VERSION)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64 windows/amd64
# The kernel generator is a module of its own, so that users do not download avo.
GENERATOR := tools/kernelgen
SOAK_JOBS ?= 1000
SOAK_SEED ?= 0
FUZZ_TIME ?= 10s
# Where MPICH, Open MPI and NVIDIA's files are installed.
TOOLS ?= $(HOME)/.cache/tutti
CLUSTER_FLAGS ?=
COMPARE_FLAGS ?=
GPU_CHECK := bin/tutti-gpu-check

all-but = $(filter-out $(addprefix %/tutti/,$(1)),$(shell $(GO) list ./...))

# The race detector would only slow these. They share nothing between goroutines but calls that comm tests,
# or test programs that are built without it.
RACE_LEFT_OUT := algo bench cmd/tutti docs examples/bfs examples/cg examples/lbm tools/apicheck internal/profile/chart \
	tools/compare test/layers internal/device/ptx internal/profile/report

# An emulated program cannot start another for arm64 unless the kernel is set up for that. These packages' tests are
# about such programs, need cgo, or only run the go command.
ARM64_LEFT_OUT := cmd/tutti docs examples/resilient tools/apicheck test/cluster test/fakegpu test/gpucheck \
	internal/launch test/layers test/soak
ARM64_PACKAGES ?= $(call all-but,$(ARM64_LEFT_OUT))
# These tests of other packages start such programs too.
ARM64_SKIP := TestByHand|TestBorrowFromChild|TestRunningOutOfDescriptors|TestAServiceOutOfDescriptors|TestStrangersCannotHold
ARM64_SKIP := $(ARM64_SKIP)|TestARankWithoutSharedMemory|TestSharedMemoryIsClosedToOtherUsers
# The first needs MADV_REMOVE, which qemu ignores. In the second, emulated ranks can answer too late to be heard.
ARM64_SKIP := $(ARM64_SKIP)|TestUnreachableMemoryGoesBack|TestADeadlineNamesTheRanksThatHadNotArrived

.PHONY: build test race soak test-arm64 test-toolkit test-gpu test-cluster bench-cluster cluster-tools compare fuzz lint vet generate check-generated api check-api cross dist clean

build:
	$(GO) build -o bin/ ./cmd/tutti

test:
	$(GO) test ./...
	$(GO) test -tags noasm ./internal/data/kernel ./internal/link/ring

# The race detector needs a C compiler. Left alone, it makes every process sleep for a second as it exits.
race:
	GORACE=atexit_sleep_ms=0 $(GO) test -race -short -vet=off -skip 'Repeated.*Allocates?Nothing' $(call all-but,$(RACE_LEFT_OUT))

# Kills, stops, cancels and partitions the ranks of real jobs. Without a package named, go test shows the summary.
soak:
	cd test/soak && $(GO) test -run TestSoak -timeout 0 -jobs $(SOAK_JOBS) -seed $(SOAK_SEED)

# Emulation keeps the host's ordering of memory, so on amd64 this cannot find a missing fence.
test-arm64:
	@command -v qemu-aarch64 >/dev/null || { echo "qemu-aarch64 is not on PATH; Debian has it in qemu-user." >&2; exit 1; }
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 $(GO) test -short -vet=off -timeout 30m -exec qemu-aarch64 -skip '$(ARM64_SKIP)' $(ARM64_PACKAGES)

# Holds the CUDA binding and the PTX against NVIDIA's headers, libraries and assembler. It needs no GPU.
test-toolkit:
	transport/gpu/install-toolkit.sh $(abspath $(TOOLS))/cuda
	TUTTI_TEST_TOOLKIT=$(abspath $(TOOLS))/cuda $(GO) test -count=1 -run Toolkit ./transport/gpu ./internal/device/ptx

# Builds a bundle for a GPU machine that has no Go, and rehearses it against the fakes. If there is a GPU here, it then runs it.
test-gpu: export CGO_ENABLED := 1
test-gpu:
	rm -rf $(GPU_CHECK)
	$(GO) build -ldflags=-s -o $(GPU_CHECK)/tutti ./cmd/tutti
	$(GO) build -ldflags=-s -o $(GPU_CHECK)/example ./examples/gpu
	$(GO) test -c -ldflags=-s -o $(GPU_CHECK)/gpucheck.test ./test/gpucheck
	cp test/gpucheck/check.sh $(GPU_CHECK)
	tar -czf $(GPU_CHECK).tar.gz -C $(dir $(GPU_CHECK)) $(notdir $(GPU_CHECK))
	$(GO) test -count=1 -run TestTheBundle ./test/gpucheck -bundle=$(abspath $(GPU_CHECK)).tar.gz
	@if $(GPU_CHECK)/tutti info --require-gpu >/dev/null; then $(GPU_CHECK)/check.sh; else \
		echo "Nothing has run on a GPU. On a machine with one, unpack $(GPU_CHECK).tar.gz and run its check.sh."; fi

# Runs jobs under Slurm, MPICH, Open MPI and ssh, on hosts made of namespaces. These three targets need root.
test-cluster: cluster-tools
	cd test/cluster && $(GO) test -parallel 4 -installed $(abspath $(TOOLS)) $(CLUSTER_FLAGS)

# Times compression and the two-level algorithms, on links of 100 Mbit/s.
bench-cluster: cluster-tools
	cd test/cluster && $(GO) test -run '^$$' -bench . -benchtime 1x -timeout 0 -installed $(abspath $(TOOLS)) $(CLUSTER_FLAGS)

cluster-tools:
	test/cluster/install.sh $(abspath $(TOOLS))

# Times tutti beside whichever of Open MPI, MPICH and Gloo are installed. COMPARE_FLAGS=-help lists the choices.
compare:
	$(GO) run ./tools/compare $(COMPARE_FLAGS)

# go test fuzzes one target at a time. Left alone, it would spend a short run on minimizing what it finds.
fuzz:
	for found in $$(grep -ro --include='*_test.go' '^func Fuzz[A-Za-z0-9]*' * | sed 's/func //'); do \
		echo $$found && $(GO) test ./$$(dirname $${found%:*}) -run '^$$' -fuzz "^$${found#*:}\$$" \
			-fuzztime $(FUZZ_TIME) -fuzzminimizetime 20x || exit 1; \
	done

lint: $(LINT)
	$(LINT) run ./... ./cmd/tutti/testdata/job ./cmd/tutti/testdata/rank ./test/cluster/testdata/*/
	cd $(GENERATOR) && $(LINT) run ./...

$(LINT):
	GOBIN=$(CURDIR)/bin $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@

vet:
	$(GO) vet ./... ./test/cluster/testdata/*/
	cd $(GENERATOR) && $(GO) vet ./...

generate:
	$(GO) generate ./...

check-generated: generate
	git diff --exit-code -- 'internal/data/kernel/avx2_*'
	$(GO) mod tidy -diff

# Rewrites the listing of the exported API. It refuses an incompatible change unless BREAK_API is 1.
api:
	$(GO) run ./tools/apicheck -write $(if $(filter 1,$(BREAK_API)),-force)

check-api:
	$(GO) run ./tools/apicheck

# The two runs of vet reach the tests and files that are for other architectures, other systems, or no cgo.
cross:
	for platform in $(PLATFORMS); do \
		export CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		echo $$platform && $(GO) build ./... || exit 1; \
	done
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 $(GO) vet ./...
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 $(GO) vet ./...

# Packs HEAD into dist/: the source, and a binary for each platform.
dist:
	GO=$(GO) .ci/dist $(PLATFORMS)

clean:
	rm -rf bin dist
