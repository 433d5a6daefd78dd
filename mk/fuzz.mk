FUZZTIME ?= 30s

.PHONY: fuzz fuzz-reprint fuzz-convert

# `make test` runs only the seeds.
fuzz: fuzz-reprint fuzz-convert fuzz-tiller ## Run each fuzzer for FUZZTIME

fuzz-reprint:
	$(GO) test -run '^$$' -fuzz FuzzReprint -fuzztime $(FUZZTIME) -fuzzminimizetime 10x ./internal/manifest

fuzz-convert:
	$(GO) test -run '^$$' -fuzz FuzzConvert -fuzztime $(FUZZTIME) -fuzzminimizetime 10x ./convert
