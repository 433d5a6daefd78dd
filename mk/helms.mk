# The operator's Helm 2, and of conda-forge's builds the nearest to the Helm of each target.
HELMS ?= 3.9.0 3.14.4 3.16.4 3.17.1 3.19.0 4.2.0
HELM_PROGRAMS = bin/helm2 $(HELMS:%=bin/helms/%/bin/helm)
GENERATED_CHARTS ?= 60

.PHONY: test-helms

test-helms: $(HELM_PROGRAMS) ## Have real versions of Helm judge the model of values and schemas; needs micromamba
	MIGRATE_HELMS="$(abspath $(HELM_PROGRAMS))" \
		$(GO) test -tags peers -count 1 -run '^TestPeersHelm' -v ./internal/fluxmodel/helmvalues -generated $(GENERATED_CHARTS)

bin/helms/%/bin/helm:
	micromamba create --quiet --yes --prefix $(abspath bin/helms/$*) --override-channels --channel conda-forge kubernetes-helm=$*
