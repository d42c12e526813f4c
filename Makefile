.PHONY: build tools lint test bench conformance demo demo-aws

# One set of flags, so that every target shares one build cache.
export CGO_ENABLED = 0
export GOFLAGS += -trimpath

ENGINES = tofu terraform provider-local provider-null provider-random provider-time

build:
	go build -o bin/furrow ./cmd/furrow

tools:
	scripts/tools.sh $(ENGINES) provider-aws postgres moto fake-gcs-server azurite chromium

lint:
	scripts/tools.sh golangci-lint
	@files=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)) && [ -z "$$files" ] || { echo "Run gofmt -w on: $$files"; exit 1; }
	go tool templ generate -check -log-level error -path internal/server/web
	go vet ./...
	.tools/bin/golangci-lint run --allow-parallel-runners ./...
	go mod tidy -diff

test: tools lint
	go test -count=1 -parallel 6 -timeout 15m ./...

bench:
	scripts/tools.sh $(ENGINES) provider-aws moto
	go run ./bench

# ARGS narrows it: make conformance ARGS='-v variable_set TestVariablesList'
conformance:
	scripts/tools.sh tofu terraform provider-null
	go build -ldflags=-w -o bin/furrow ./cmd/furrow
	go run ./conformance $(ARGS)

screenshots:
	scripts/tools.sh $(ENGINES) chromium
	go test ./e2e -count=1 -run '^TestWebEveryPage$$' -args -screenshots "$$PWD/dist/screenshots"

demo: build
	@exec scripts/demo.sh

demo-aws: build
	@exec scripts/demo.sh --aws
