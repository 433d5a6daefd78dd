E2E_PROGRAMS = bin/helm-operator bin/fluxd bin/tiller bin/helm2
E2E_FLUX_PROGRAMS = bin/helm-controller bin/source-controller bin/kustomize-controller
E2E_OLD_PROGRAMS = bin/flux-0.41/helm-controller bin/flux-0.41/source-controller bin/kustomize-controller
E2E_RUN ?= .
E2E_PARALLEL ?= 3
E2E_TEST = $(GO) test -count 1 -timeout 30m -parallel $(E2E_PARALLEL) -v ./internal/cutover/e2e
# The commit of the first release.
RELEASED = e32dfae

.PHONY: e2e e2e-old-flux e2e-released bench-cutover

# fluxd and the operator also need git and kubectl on PATH. CONTROLLERS is a folder with Flux's three controllers, and
# with the output of `flux install --export` as flux.yaml.
e2e: build $(E2E_PROGRAMS) $(if $(CONTROLLERS),,$(E2E_FLUX_PROGRAMS)) ## Hand clusters over to Flux 2.9, or to CONTROLLERS; E2E_RUN picks tests
	E2E_FLUX='$(abspath $(CONTROLLERS))' $(E2E_TEST) -tags e2e -run '$(E2E_RUN)'

e2e-old-flux: build $(E2E_PROGRAMS) $(E2E_OLD_PROGRAMS) ## The same with Flux 0.41's CRDs on Kubernetes 1.21
	E2E_FLUX=0.41 KUBETEST_VERSION=$(or $(KUBETEST_VERSION),1.21.2) $(E2E_TEST) -tags e2e -run '$(E2E_RUN)'

e2e-released: build bin/migrate-first $(E2E_PROGRAMS) $(E2E_FLUX_PROGRAMS) ## Resume and roll back what the first release began
	E2E_FLUX= $(E2E_TEST) -tags e2e,released -run '^TestBegunByTheFirstRelease$$'

bench-cutover: build bin/migrate-first $(E2E_FLUX_PROGRAMS) ## Count a plan's requests, and time hand-overs; BENCH_RUN picks one
	E2E_FLUX= $(GO) test -tags e2e -run '^$$' -bench '$(or $(BENCH_RUN),.)' -benchtime 1x -timeout 1h -v ./internal/cutover/e2e

bin/migrate-first:
	@git cat-file -e '$(RELEASED)^{commit}' || { echo 'this checkout lacks commit $(RELEASED); run git fetch --unshallow'; exit 1; }
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && git archive $(RELEASED) | tar -x -C "$$source" && \
		$(GO) -C "$$source" build -buildvcs=false -o "$(abspath $@)" ./cmd/migrate

bin/flux-0.41/helm-controller: go.mod $(wildcard internal/cutover/e2e/standin/*.go)
	$(GO) build -tags e2e -o $@ ./internal/cutover/e2e/standin

bin/flux-0.41/source-controller: tools/flux-0.41/go.mod
	CGO_ENABLED=0 $(GO) -C tools/flux-0.41 build -o ../../$@ github.com/fluxcd/source-controller

bin/helm-operator: tools/operator/go.mod
	CGO_ENABLED=0 $(GO) -C tools/operator build -o ../../$@ github.com/fluxcd/helm-operator/cmd/helm-operator

bin/fluxd: tools/operator/go.mod
	CGO_ENABLED=0 $(GO) -C tools/operator build -o ../../$@ github.com/fluxcd/flux/cmd/fluxd
