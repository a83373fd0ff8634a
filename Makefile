# Where the linters, the real counterparts and the model are installed.
BELAY_REAL_DIR ?= .real
# Made absolute for the tests, without $(abspath), which splits a path at its spaces.
override BELAY_REAL_DIR := $(if $(filter /%,$(firstword $(BELAY_REAL_DIR))),,$(CURDIR)/)$(BELAY_REAL_DIR)
export BELAY_REAL_DIR

# Each different set of flags compiles everything again, so there are two: these, and the race detector's.
# They are in the environment so that the builds made by tests and linters share them.
export CGO_ENABLED = 0
export GOFLAGS = -trimpath
# The race detector needs cgo, and so a C compiler. It also checks pointer arithmetic, which is all that
# SQLite's translated C does, and that C has its own locks.
RACE_FLAGS = -race -gcflags=modernc.org/...=-d=checkptr=0 '-gcflags=modernc.org/sqlite/lib=-race=false -d=checkptr=0'

# Its cache holds absolute paths, so one shared with another checkout reports that checkout's files.
GOLANGCI = GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" "$(BELAY_REAL_DIR)/golangci-lint/bin/golangci-lint"
# The vendors' SDKs take minutes to compile with optimisation.
SDK_ENV = GOFLAGS="$(GOFLAGS) '-gcflags=github.com/openai/...=-N -l' '-gcflags=github.com/anthropics/...=-N -l' '-gcflags=google.golang.org/...=-N -l'"
PYTHON_BIN = $(BELAY_REAL_DIR)/python/bin
PYTHON_FILES = $(shell git ls-files --cached --others --exclude-standard '*.py')
NODE_TOOL = PATH="$(BELAY_REAL_DIR)/clients/node/bin:$$PATH" clients/typescript/node_modules/.bin
JS_FILES = $(shell git ls-files --cached --others --exclude-standard '*.js' '*.cjs' '*.mjs' ':!clients')

.PHONY: build generate test test-race counterparts test-real test-container test-kernels test-hard fuzz bench
.PHONY: lint lint-go lint-python lint-typescript cross release

build:
	go build -ldflags='-s -w' -o bin/belay ./cmd/belay

# Rewrites the files that follow from the source: the lists of events, settings and flags, the API's and the clients' types.
generate:
	go test ./session ./internal/settings -update
	go test . ./internal/front/api -run 'PublicAPI|OpenAPIFile' -update
	go test -vet=off ./test -run 'Stories/^help$$' -update
	test/real/install clients
	clients/generate

# Property tests draw the same cases each time. RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

# The slowest packages are named first, so that they start first.
PACKAGES = ./test ./internal/sandbox/local ./internal/service/local ./test/docs ./internal/workspace/replica ./...

# Tests often wait for a process or a disk, so more of them run at once than a small machine has cores.
# -short leaves out no test. It has the random ones run fewer seeds, and the largest run smaller cases.
test: build
	BELAY_TEST_BINARY="$(CURDIR)/bin/belay" go test -vet=off -short -timeout 20m -p 4 -parallel 4 $(PACKAGES)

# The same tests at their full size, under the race detector, which the binary in test/ is then built with too. CI runs this.
test-race:
	CGO_ENABLED=1 GOFLAGS="$(GOFLAGS) $(RACE_FLAGS)" go test -vet=off -timeout 20m $(PACKAGES)

# Outside CI, a counterpart that cannot be installed only skips the tests that need it.
counterparts:
	test/real/install llama.cpp smollm2 aimock python mcp mcp-next agenta phoenix clients agents acpx postgres sandbox-agent daytona gh git-hooks harbor browser toolchains goreleaser || [ "$$CI" != true ]

# Times belay beside pi, Codex and ripgrep, on Linux. See docs/performance.md.
bench: build
	test/real/install peers
	install bin/belay bin/installed
	BELAY="$(CURDIR)/bin/installed" go run ./bench $(BENCH_FLAGS)

test-real: counterparts
	go test -vet=off -tags real -count=1 -timeout 20m -v ./test/real
	go test -vet=off -tags real,yzma -count=1 -timeout 20m ./internal/provider/llamacpp/inprocess
	$(SDK_ENV) go -C test/sdk test -vet=off -count=1 -timeout 20m ./...

# The sandbox and undo tests under a container's filter, and on older kernels in an emulator. SETUPS narrows them.
test-container:
	test/setups container $(SETUPS)

test-kernels:
	test/setups kernels $(SETUPS)

# Random kills, a soak, full disks, limits and scale. It takes about an hour, so CI only lints it.
test-hard:
	go test -vet=off -tags hard -count=1 -timeout 2h -v -run Hard ./test

# Each target in turn. FUZZ_DIRS narrows the search to some folders.
FUZZ_TIME ?= 30s
fuzz:
	test/fuzz $(FUZZ_TIME) $(FUZZ_DIRS)

# Without optimisation, since nothing is kept.
cross:
	GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l' -tags yzma ./...

# A commit with a version's tag gives that release, and any other a snapshot.
release:
	test/real/install goreleaser
	BELAY_COMMIT=$$(git describe --always --dirty=.dirty --exclude='*') \
		"$(BELAY_REAL_DIR)/goreleaser/bin/goreleaser" release --clean $(if $(shell git tag --points-at HEAD 'v*'),,--snapshot)
	scripts/check-release bin/release

lint: lint-go lint-python lint-typescript

lint-go:
	test/real/install golangci-lint
	$(GOLANGCI) run ./...
	$(GOLANGCI) run --build-tags real,yzma ./internal/assemble ./internal/provider/llamacpp/inprocess
	cd test/sdk && $(SDK_ENV) $(GOLANGCI) run ./...

lint-python:
	test/real/install python
	"$(PYTHON_BIN)/ruff" check --no-cache $(PYTHON_FILES)
	"$(PYTHON_BIN)/ruff" format --no-cache --diff $(PYTHON_FILES)
	"$(PYTHON_BIN)/mypy" --strict --cache-dir "$(BELAY_REAL_DIR)/python/mypy-cache" $(PYTHON_FILES)

lint-typescript:
	test/real/install clients
	cd clients/typescript && { [ -e node_modules ] || ln -sfn "$(BELAY_REAL_DIR)/clients/node/node_modules" node_modules; } && \
		PATH="$(BELAY_REAL_DIR)/clients/node/bin:$$PATH" npm run --silent lint
	$(NODE_TOOL)/eslint --max-warnings 0 $(JS_FILES)
	$(NODE_TOOL)/tsc --project internal/front/console
