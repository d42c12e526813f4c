.PHONY: build schemas fuzz dist check-deploy check-cgroups tools compile lint quick race test bench compat conformance screenshots chaos demo demo-aws demo-pr demo-cluster

# One set of flags, so that every target shares one build cache. Tables for debuggers slow every build.
export CGO_ENABLED = 0
export GOFLAGS += -trimpath -gcflags=all=-dwarf=false

ENGINES = tofu terraform provider-external provider-local provider-null provider-random provider-time
OLD_ENGINES = terraform@1.5.7 tofu@1.9.1

build:
	go build -o bin/furrow ./cmd/furrow

# TARGETS narrows it, and VERSION names it: make dist TARGETS=linux/amd64 VERSION=v1.2.3
TARGETS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
dist:
	scripts/dist.sh $(TARGETS)

# ARGS narrows it to some of: alerts compose units kubernetes
check-deploy:
	scripts/check-deploy.sh $(ARGS)

# This needs cgroup v2, and a user's session of systemd 254 or later.
check-cgroups:
	go test -c -tags cgroups -o bin/limit.test ./internal/worker/limit
	systemd-run --user --wait --pipe --collect --setenv=TEST_CGROUPS=1 \
		-p Delegate=yes -p DelegateSubgroup=worker -p OOMPolicy=continue $(CURDIR)/bin/limit.test

tools:
	scripts/tools.sh $(ENGINES) $(OLD_ENGINES) provider-aws provider-helm postgres moto fake-gcs-server azurite chromium git-lfs mercurial gitea

compile:
	go build ./...

# The linter caches its findings with their paths, so each checkout needs a cache of its own.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.tools/lint-cache
lint:
	scripts/tools.sh golangci-lint
	@files=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)) && [ -z "$$files" ] || { echo "Run gofmt -w on: $$files"; exit 1; }
	go tool templ generate -check -log-level error -path internal/server/web
	go vet ./...
	.tools/bin/golangci-lint run --allow-parallel-runners ./...
	go mod tidy -diff

# Installing mostly waits for downloads, and e2e for the CLIs' polls, so other work goes on beside each.
test:
	$(MAKE) -j2 tools compile
	$(MAKE) lint
	go test -count=1 -vet=off -p 3 -parallel 6 -timeout 24m ./...

# Leaves out the packages whose tests mostly wait for engines, and those that have passed since they last changed.
SLOW = e2e|chaos|bench|conformance|internal/worker|internal/terraform/planjson
quick:
	scripts/tools.sh $(ENGINES) postgres gitea
	go test -short -vet=off $$(go list ./... | grep -Ev '^furrow/($(SLOW))(/|$$)')

# The detector needs cgo, and so a C compiler. Programs that the tests build need neither.
# SQLite is translated C, whose pointers need no checks. It must stay instrumented, though: the linker may take its copy
# of generic code such as sync.Map's, and the detector then misses that synchronisation and reports false races.
# RACE narrows it: make race RACE=./internal/worker
RACE = ./internal/server/... ./internal/worker/...
# These long tests do one thing at a time, or mostly wait for other programs. -short runs services on PostgreSQL only.
UNRACED = ^(TestEveryRouteWithEveryRole|TestFetchesGiveWhatPlainClonesGive|TestNoChangeToABackupGoesUnnoticed)$$
race: tools
	CGO_ENABLED=1 go test -race -gcflags='modernc.org/...=-d=checkptr=0 -dwarf=false' \
		-exec 'env CGO_ENABLED=0 GORACE=atexit_sleep_ms=0' -count=1 -vet=off -p 3 -parallel 4 -timeout 24m \
		-short -skip '$(UNRACED)' $(RACE)

schemas:
	go run ./cmd/furrow schema > schemas/furrow.schema.json

# ARGS narrows it, and FUZZTIME is for each target: make fuzz ARGS=internal/core FUZZTIME=1m
fuzz:
	scripts/fuzz.sh $(ARGS)

bench:
	scripts/tools.sh $(ENGINES) provider-aws moto gitea
	go run ./bench

# One release of each minor version that conda-forge serves. COMPAT narrows it: make compat COMPAT=terraform@1.3.9
COMPAT = $(addprefix terraform@,1.3.9 1.5.7 1.7.5 1.8.5 1.9.8 1.10.0 1.11.2 1.13.5 1.14.9 1.15.5) tofu@1.9.1 tofu@1.11.5
compat:
	scripts/tools.sh $(ENGINES) $(COMPAT) moto fake-gcs-server azurite
	go test ./e2e -count=1 -v -parallel 3 -timeout 30m -run '^TestCompat$$' -args -engines '$(COMPAT)' -backends
	go test ./internal/terraform/planjson -count=1 -run '^TestGeneratedDiffs' -args -diff.engines '$(COMPAT)'

# ARGS narrows it: make conformance ARGS='-v variable_set TestVariablesList'
conformance:
	scripts/tools.sh tofu terraform provider-null
	go build -ldflags=-w -o bin/furrow ./cmd/furrow
	go run ./conformance $(ARGS)

screenshots:
	scripts/tools.sh $(ENGINES) chromium
	go test ./e2e -count=1 -run '^TestWeb' -args -screenshots "$$PWD/dist/screenshots"

# ARGS changes it: make chaos ARGS='-seed 2 -faults 50'
chaos:
	scripts/tools.sh $(ENGINES) postgres fake-gcs-server
	go run ./chaos $(ARGS)

demo: build
	@exec scripts/demo.sh

demo-aws: build
	@exec scripts/demo.sh --aws

demo-pr: build
	@exec scripts/demo.sh --pull-request

demo-cluster: build
	@exec scripts/demo-cluster.sh
