# The Helm 3 and the Helm 4 that must load and render each rescued chart.
RESCUE_HELMS = bin/helms/3.19.0/bin/helm bin/helms/4.2.0/bin/helm

.PHONY: test-rescue

# SAMPLES is a folder with Tiller's records in records.yaml.
test-rescue: $(RESCUE_HELMS) ## Have Helm render the charts that are rescued from the records in SAMPLES; needs micromamba
	$(if $(SAMPLES),,$(error set SAMPLES to a folder with records.yaml))
	SAMPLES=$(abspath $(SAMPLES)) MIGRATE_HELMS="$(abspath $(RESCUE_HELMS))" \
		$(GO) test -tags peers -count 1 -run '^TestSamples' -v ./internal/charts/rescue
