GO ?= go
PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64 windows/amd64
SOAK_JOBS ?= 1000
SOAK_FAULTS ?= 10000
SOAK_SEED ?= 0
FUZZ_TIME ?= 10s
# Where the linter, MPICH, Open MPI and NVIDIA's files are installed.
TOOLS ?= $(HOME)/.cache/tutti
CLUSTER_FLAGS ?=
COMPARE_FLAGS ?=
# Choose a version that conda-forge has: compiling the linter takes minutes.
LINT_VERSION := 2.12.2
LINT_PREFIX := $(abspath $(TOOLS))/golangci-lint-$(LINT_VERSION)
LINT := $(LINT_PREFIX)/bin/golangci-lint
GPU_CHECK := bin/tutti-gpu-check

# Many tests wait more than they compute, so more run at once than two cores would get. "make vet" does the vetting.
# Go's cache of results is off, since it sees neither TUTTI_TEST_LONG nor the programs that tests build.
TEST_FLAGS ?= -p 4 -parallel 4 -timeout 5m
TEST := $(GO) test -count=1 -vet=off $(TEST_FLAGS)
# Packages start in the order given, and a slow one that starts last would run alone.
SLOWEST := ./comm ./cmd/tutti ./algo ./test/gpucheck ./test/soak

all-but = $(filter-out $(addprefix %/tutti/,$(1)),$(shell $(GO) list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./...))
WITH_SWEEPS = $(shell $(GO) list -f '{{.ImportPath}} {{.Imports}} {{.TestImports}} {{.XTestImports}}' ./... | awk '/ .*\/test\/long[] ]/ { print $$1 }')
# The pattern ./... leaves out the programs in testdata.
ALL_CODE = ./... $(sort $(dir $(shell find . -path '*/testdata/*.go' -not -path './tools/*')))

# The race detector would only slow these. They share nothing between goroutines but calls that comm tests,
# or test programs that are built without it.
RACE_LEFT_OUT := algo bench cmd/tutti docs examples/bfs examples/cg examples/lbm internal/device/ptx \
	internal/profile/chart internal/profile/report test/layers

# An emulated program cannot start another for arm64 unless the kernel is set up for that. These packages' tests are
# about such programs, need cgo, or only run the go command.
ARM64_LEFT_OUT := cmd/tutti docs examples/elastic examples/resilient examples/service internal/launch test/cluster test/fakegpu test/gpucheck test/layers test/soak
ARM64_PACKAGES ?= $(call all-but,$(ARM64_LEFT_OUT))
# These tests of other packages start such programs too.
ARM64_SKIP := TestByHand|TestRunningOutOfDescriptors|TestAServiceOutOfDescriptors|TestStrangersCannotHold
ARM64_SKIP := $(ARM64_SKIP)|TestARankWithoutSharedMemory|TestSharedMemoryIsClosedToOtherUsers
# In this one, emulated ranks can answer too late to be heard.
ARM64_SKIP := $(ARM64_SKIP)|TestADeadlineNamesTheRanksThatHadNotArrived

.PHONY: build test test-tools test-gomlx race soak soak-sweeps soak-jobs soak-elastic test-arm64 test-toolkit test-gpu test-cluster bench-cluster compare fuzz \
	lint vet generate tidy check-generated api check-api cross dist clean linter toolkit cluster-tools

build:
	$(GO) build -o bin/ ./cmd/tutti

test:
	$(TEST) $(SLOWEST) ./...
	$(TEST) -tags noasm ./internal/data/kernel ./internal/link/ring

# tools/ is a module of its own, so ./... does not reach it.
test-tools:
	cd tools && $(TEST) ./...

# This example is a module of its own too, so that tutti does not depend on GoMLX.
test-gomlx:
	cd examples/gomlx && $(TEST) .

# The race detector needs a C compiler. Left alone, it makes every process sleep for a second as it exits.
race:
	GORACE=atexit_sleep_ms=0 $(GO) test -race -short -vet=off -skip 'Repeated.*Allocates?Nothing' $(call all-but,$(RACE_LEFT_OUT))

soak: soak-sweeps soak-jobs soak-elastic

# Runs the whole of the sweeps that "make test" runs a part of.
soak-sweeps:
	TUTTI_TEST_LONG=1 $(TEST) -timeout 0 $(WITH_SWEEPS)

# Kills, stops, cancels and partitions the ranks of real jobs. Without a package named, go test shows the summary.
soak-jobs:
	cd test/soak && $(GO) test -vet=off -run TestSoak -timeout 0 -jobs $(SOAK_JOBS) -seed $(SOAK_SEED)

# Kills, stops, delays and partitions the ranks of elastic jobs, replaces them, and checks what they commit.
soak-elastic:
	cd test/soak && $(GO) test -vet=off -run TestElasticSoak -timeout 0 -faults $(SOAK_FAULTS) -seed $(SOAK_SEED)

# Emulation keeps the host's ordering of memory, so on amd64 this cannot find a missing fence.
test-arm64:
	@command -v qemu-aarch64 >/dev/null || { echo "qemu-aarch64 is not on PATH; Debian has it in qemu-user." >&2; exit 1; }
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 $(GO) test -short -vet=off -timeout 30m -exec qemu-aarch64 -skip '$(ARM64_SKIP)' $(ARM64_PACKAGES)

# Checks the CUDA binding and the PTX against NVIDIA's headers, libraries and assembler. It needs no GPU.
test-toolkit: toolkit
	TUTTI_TEST_TOOLKIT=$(abspath $(TOOLS))/cuda $(GO) test -count=1 -vet=off -run Toolkit ./transport/gpu ./internal/device/ptx

toolkit:
	transport/gpu/install-toolkit.sh $(abspath $(TOOLS))/cuda

# Builds a bundle for a GPU machine that has no Go, and rehearses it against the fakes. If there is a GPU here, it then runs it.
test-gpu: export CGO_ENABLED := 1
test-gpu:
	rm -rf $(GPU_CHECK)
	$(GO) build -ldflags=-s -o $(GPU_CHECK)/tutti ./cmd/tutti
	$(GO) build -ldflags=-s -o $(GPU_CHECK)/example ./examples/gpu
	$(GO) test -c -vet=off -ldflags=-s -o $(GPU_CHECK)/gpucheck.test ./test/gpucheck
	cp test/gpucheck/check.sh $(GPU_CHECK)
	tar -czf $(GPU_CHECK).tar.gz -C $(dir $(GPU_CHECK)) $(notdir $(GPU_CHECK))
	$(GO) test -count=1 -vet=off -run TestTheBundle ./test/gpucheck -bundle=$(abspath $(GPU_CHECK)).tar.gz
	@if $(GPU_CHECK)/tutti info --require-gpu >/dev/null; then $(GPU_CHECK)/check.sh; else \
		echo "Nothing has run on a GPU. On a machine with one, unpack $(GPU_CHECK).tar.gz and run its check.sh."; fi

# Runs jobs under Slurm, MPICH, Open MPI and ssh, on hosts made of namespaces. These three targets need root.
test-cluster: cluster-tools
	cd test/cluster && $(GO) test -vet=off -parallel 4 -installed $(abspath $(TOOLS)) $(CLUSTER_FLAGS)

# Times jobs on links that are slow, or have a delay.
bench-cluster: cluster-tools
	cd test/cluster && $(GO) test -run '^$$' -bench . -benchtime 1x -timeout 0 -installed $(abspath $(TOOLS)) $(CLUSTER_FLAGS)

cluster-tools:
	test/cluster/install.sh $(abspath $(TOOLS))

# Times tutti beside whichever of Open MPI, MPICH and Gloo are installed. COMPARE_FLAGS=-help lists the choices.
compare:
	$(GO) build -C tools -o ../bin/tools/ ./compare
	bin/tools/compare $(COMPARE_FLAGS)

# go test fuzzes one target at a time. Left alone, it would spend a short run on minimizing what it finds.
fuzz:
	for found in $$(grep -ro --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' * | sed 's/func //'); do \
		echo $$found && $(GO) test -C $$(dirname $${found%:*}) -vet=off -run '^$$' -fuzz "^$${found#*:}\$$" \
			-fuzztime $(FUZZ_TIME) -fuzzminimizetime 20x || exit 1; \
	done

lint: linter
	$(LINT) run $(ALL_CODE)
	cd tools && $(LINT) run ./...
	cd examples/gomlx && $(LINT) run .

linter: $(LINT)

$(LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix $(LINT_PREFIX) --override-channels --channel conda-forge --no-deps golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi

vet:
	$(GO) vet $(ALL_CODE)
	$(GO) vet -C tools ./...
	$(GO) vet -C examples/gomlx .

generate:
	$(GO) generate ./...

# The other modules require the main one, so their go.mod follows its go.mod.
tidy:
	$(GO) mod tidy
	$(GO) mod tidy -C tools
	$(GO) mod tidy -C examples/gomlx

check-generated: generate
	git diff --exit-code -- 'internal/data/kernel/avx2_*'
	$(GO) mod tidy -diff
	$(GO) mod tidy -C tools -diff
	$(GO) mod tidy -C examples/gomlx -diff

# "make api" records the Go API and the command's flags in api/. It refuses an incompatible change unless BREAK_API is 1.
api: API_FLAGS = -write $(if $(filter 1,$(BREAK_API)),-force)
api check-api:
	$(GO) build -C tools -o ../bin/tools/ ./apicheck
	bin/tools/apicheck $(API_FLAGS)

# Compiles every package and links the command. Vet reaches the tests and files that are for other architectures,
# other systems, or no cgo. Optimizing would only cost time, except on Linux, where test-arm64 shares the result.
cross:
	for platform in $(PLATFORMS); do \
		echo $$platform; \
		export CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		if [ $$GOOS = linux ]; then set --; else set -- '-gcflags=all=-N -l -dwarf=false'; fi; \
		$(GO) list "$$@" -export ./... >/dev/null && $(GO) build "$$@" -ldflags=-s -o /dev/null ./cmd/tutti || exit 1; \
		case $$platform in linux/arm64 | windows/amd64) $(GO) vet "$$@" ./... || exit 1;; esac; \
	done

# Packs HEAD into dist/: the source, and a binary for each platform.
dist:
	GO=$(GO) .ci/dist $(PLATFORMS)

clean:
	rm -rf bin dist
