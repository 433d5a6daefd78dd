GO ?= go

.PHONY: build cross test test-race test-corpus lint

build:
	$(GO) build -o bin/migrate ./cmd/migrate

test:
	$(GO) test ./...

test-race:
	$(GO) test -race -timeout 30m ./...

cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 $(GO) build -o bin/darwin-arm64/ ./cmd/migrate
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 $(GO) build -o bin/windows-amd64/ ./cmd/migrate

# CORPUS is a folder with real repositories in corpus/, and each Flux version's CRDs in flux-crds/VERSION/.
test-corpus:
	$(if $(CORPUS),,$(error set CORPUS to a folder with corpus/ and flux-crds/))
	MIGRATE_CORPUS=$(abspath $(CORPUS)) $(GO) test -tags corpus -count 1 -run Corpus -v ./internal/manifest ./convert ./internal/plan/imageauto

lint: bin/golangci-lint
	bin/golangci-lint run ./...
	$(GO) vet -tags corpus,peers,e2e ./...

# Developer tools have modules of their own, so that their dependencies stay out of the product's.
bin/golangci-lint: tools/lint/go.mod
	$(GO) -C tools/lint build -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

bin/kustomize: tools/kustomize/go.mod
	$(GO) -C tools/kustomize build -o ../../$@ sigs.k8s.io/kustomize/kustomize/v5

include mk/*.mk
