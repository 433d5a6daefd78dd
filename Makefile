GO ?= go

.PHONY: build test lint

build:
	$(GO) build -o bin/migrate ./cmd/migrate

test:
	$(GO) test ./...

lint: bin/golangci-lint
	bin/golangci-lint run ./...
	$(GO) vet ./...

# Developer tools have modules of their own, so that their dependencies stay out of the product's.
bin/golangci-lint: tools/lint/go.mod
	$(GO) -C tools/lint build -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

bin/kustomize: tools/kustomize/go.mod
	$(GO) -C tools/kustomize build -o ../../$@ sigs.k8s.io/kustomize/kustomize/v5

include mk/storage.mk
