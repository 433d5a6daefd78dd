STORAGE_PACKAGES = ./internal/cluster/... ./internal/storage/...
OLDEST_KUBERNETES ?= 1.17.2
FUZZTIME ?= 30s

.PHONY: test-oldest test-peers bench-storage fuzz-tiller compare-2to3

# The tests install their own API server; see internal/kubetest.
test-oldest: ## Run the storage tests on Kubernetes 1.17
	KUBETEST_VERSION=$(OLDEST_KUBERNETES) $(GO) test $(STORAGE_PACKAGES)

test-peers: build bin/tiller bin/helm2 bin/helm-2to3 ## Convert a real Tiller's releases beside helm-2to3
	$(GO) test -tags peers -count 1 -run '^TestPeers' -v ./internal/storage

bench-storage: build bin/helm-2to3 ## Time storage conversion
	$(GO) test -tags peers -run '^$$' -bench Convert -benchtime 1x -timeout 1h -v ./internal/storage

fuzz-tiller:
	$(GO) test -run '^$$' -fuzz FuzzDecode -fuzztime $(FUZZTIME) ./internal/tiller

# SAMPLES is a folder with Tiller's records in records.yaml, and helm-2to3's Secrets for them in helm-2to3.yaml.
compare-2to3: build ## Compare with helm-2to3's output in SAMPLES
	$(if $(SAMPLES),,$(error set SAMPLES to a folder with records.yaml and helm-2to3.yaml))
	SAMPLES=$(abspath $(SAMPLES)) $(GO) test -tags peers -count 1 -run '^TestSamples' -v ./internal/storage

bin/tiller: tools/tiller/go.mod
	CGO_ENABLED=0 $(GO) -C tools/tiller build -o ../../$@ k8s.io/helm/cmd/tiller

bin/helm2: tools/tiller/go.mod
	CGO_ENABLED=0 $(GO) -C tools/tiller build -o ../../$@ k8s.io/helm/cmd/helm

bin/helm-2to3: tools/operator/go.mod
	CGO_ENABLED=0 $(GO) -C tools/operator build -o ../../$@ github.com/helm/helm-2to3
