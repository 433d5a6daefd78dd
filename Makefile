GO ?= go

.PHONY: help build cross test test-race needs-api-server test-corpus lint

build: ## Build bin/migrate
	$(GO) build -o bin/migrate ./cmd/migrate

help: ## List these targets
	@awk -F ':.* ## ' '/^[a-z0-9-]+:.* ## / { printf "%-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

test: needs-api-server ## Run the unit tests and the scenarios
	$(GO) test -timeout 30m ./...

# The packages that work in parallel. The tests of convert run the stages, verify and render on every scenario's files.
RACE_PACKAGES ?= ./convert $(addprefix ./internal/,charts/... cluster cutover/journal inventory manifest overlay parallel storage urlvalues)

test-race: needs-api-server ## Run the tests of the packages that work in parallel, with the race detector
	$(GO) test -race -timeout 30m $(RACE_PACKAGES)
	$(GO) test -race -run Progress ./cmd/migrate

needs-api-server:
	$(if $(KUBEBUILDER_ASSETS)$(shell command -v micromamba),,\
		$(error the tests need kube-apiserver and etcd: install micromamba, or set KUBEBUILDER_ASSETS to a folder with both))

# Without optimising, which takes much of the compiler's time. GoReleaser builds what is released.
cross: ## Check that it builds for macOS and Windows
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 $(GO) build -gcflags 'all=-N -l' -o bin/darwin-arm64/ ./cmd/migrate
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 $(GO) build -gcflags 'all=-N -l' -o bin/windows-amd64/ ./cmd/migrate

# CORPUS is a folder with real repositories in corpus/, and each Flux version's CRDs in flux-crds/VERSION/.
test-corpus: bin/kustomize ## Convert the real repositories in CORPUS
	$(if $(CORPUS),,$(error set CORPUS to a folder with corpus/ and flux-crds/))
	MIGRATE_CORPUS=$(abspath $(CORPUS)) $(GO) test -tags corpus -count 1 -run Corpus -v ./internal/manifest ./convert ./internal/resolve ./cmd/migrate ./internal/plan/imageauto

lint: bin/golangci-lint ## Run golangci-lint and go vet
	bin/golangci-lint run ./...
	$(GO) vet -tags corpus,peers,e2e,released ./...

# Developer tools have modules of their own, so that their dependencies stay out of the product's.
bin/golangci-lint: tools/lint/go.mod
	$(GO) -C tools/lint build -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

bin/kustomize: tools/kustomize/go.mod
	$(GO) -C tools/kustomize build -o ../../$@ sigs.k8s.io/kustomize/kustomize/v5

include mk/*.mk
