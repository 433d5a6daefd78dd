.PHONY: bench

bench: build bin/kustomize
	$(GO) build -o bin/empty ./internal/benchmark/empty
	$(GO) run ./internal/benchmark $(BENCHFLAGS)
