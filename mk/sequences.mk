.PHONY: test-sequences e2e-sequences

# SEQUENCES is a count of seeds, or a range of them such as 17-17.
test-sequences: ## Play 1,000 random sequences of the hand-over on a model of a cluster
	SEQUENCES=$(or $(SEQUENCES),1000) $(GO) test -count 1 -timeout 30m ./internal/cutover/sequencetest

e2e-sequences: $(E2E_PROGRAMS) $(E2E_FLUX_PROGRAMS) ## Play 20 of them on the real controllers
	SEQUENCES=$(or $(SEQUENCES),20) $(GO) test -tags e2e -count 1 -timeout 90m -run '^TestSequences$$' -v ./internal/cutover/e2e
