GO ?= go

.PHONY: build test test-corpus lint

build:
	$(GO) build -o bin/migrate ./cmd/migrate

test:
	$(GO) test ./...

# CORPUS is a folder with real repositories in corpus/, and each Flux version's CRDs in flux-crds/VERSION/.
test-corpus:
	$(if $(CORPUS),,$(error set CORPUS to a folder with corpus/ and flux-crds/))
	MIGRATE_CORPUS=$(abspath $(CORPUS)) $(GO) test -tags corpus -count 1 -run Corpus -v ./internal/manifest ./convert

lint: bin/golangci-lint
	bin/golangci-lint run ./...
	$(GO) vet -tags corpus,peers,e2e ./...

# Developer tools have modules of their own, so that their dependencies stay out of the product's.
bin/golangci-lint: tools/lint/go.mod
	$(GO) -C tools/lint build -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

bin/kustomize: tools/kustomize/go.mod
	$(GO) -C tools/kustomize build -o ../../$@ sigs.k8s.io/kustomize/kustomize/v5

include mk/*.mk
