E2E_PROGRAMS = bin/helm-controller bin/source-controller bin/kustomize-controller bin/helm-operator bin/fluxd bin/tiller bin/helm2
E2E_RUN ?= .

.PHONY: e2e

# fluxd and the operator also need git and kubectl on PATH.
e2e: build $(E2E_PROGRAMS) ## Hand clusters over with the real controllers; E2E_RUN picks tests
	$(GO) test -tags e2e -count 1 -timeout 30m -parallel 3 -run '$(E2E_RUN)' -v ./internal/cutover/e2e

bin/helm-operator: tools/operator/go.mod
	CGO_ENABLED=0 $(GO) -C tools/operator build -o ../../$@ github.com/fluxcd/helm-operator/cmd/helm-operator

bin/fluxd: tools/operator/go.mod
	CGO_ENABLED=0 $(GO) -C tools/operator build -o ../../$@ github.com/fluxcd/flux/cmd/fluxd
