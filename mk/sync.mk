.PHONY: test-sync

# Flux's own generator builds what --sync writes for the scenarios, and for CORPUS if that is set.
test-sync: bin/fluxbuild ## Have Flux's generator build what --sync writes
	PATH="$(abspath bin):$$PATH" $(GO) test -count 1 -run 'Scenarios/sync' ./cmd/migrate
	FLUXBUILD=$(abspath bin/fluxbuild) $(GO) test -tags peers -count 1 -run Peers ./internal/fluxmodel/kustomization
	$(if $(CORPUS),FLUXBUILD=$(abspath bin/fluxbuild) MIGRATE_CORPUS=$(abspath $(CORPUS)) $(GO) test -tags 'corpus peers' -count 1 -run SyncPeers -v ./convert)

bin/fluxbuild: tools/flux/go.mod tools/flux/fluxbuild/main.go
	CGO_ENABLED=0 $(GO) -C tools/flux build -o ../../$@ ./fluxbuild

.PHONY: test-sync-model

test-sync-model: bin/kustomize-controller bin/kustomize bin/kustomize3 bin/kubectl-1.17 bin/kubectl-1.21 ## Have the real programs judge the model of the sync
	$(GO) test -tags peers -count 1 -run '^TestPeers' -v ./internal/fluxmodel/syncmodel

bin/kustomize3: tools/kustomize3/go.mod
	CGO_ENABLED=0 $(GO) -C tools/kustomize3 build -o ../../$@ sigs.k8s.io/kustomize/kustomize/v3

bin/kubectl-1.%:
	micromamba create --quiet --yes --prefix "$(abspath $@)" --override-channels --channel conda-forge kubernetes-client=1.$*
