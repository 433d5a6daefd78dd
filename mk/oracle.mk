# The seeds of the generated cases: numbers and ranges, such as 7 or 1-200,350.
ORACLE_SEEDS ?= 1-200
# The fixtures, as a pattern of files. An empty value of either variable runs none.
ORACLE_FIXTURES ?= internal/oracle/testdata/*.txtar

.PHONY: test-oracle

test-oracle: build bin/helm-operator bin/tiller bin/source-controller bin/helm-controller ## Have the real controllers judge the model
	ORACLE_SEEDS='$(ORACLE_SEEDS)' ORACLE_FIXTURES='$(abspath $(ORACLE_FIXTURES))' \
		$(GO) test -tags peers -count 1 -timeout 1h -parallel 10 -v ./internal/oracle
