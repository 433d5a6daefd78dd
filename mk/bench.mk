.PHONY: bench

bench: build bin/kustomize ## Time whole commands beside kustomize
	$(GO) build -o bin/empty ./internal/benchmark/empty
	$(GO) run ./internal/benchmark $(BENCHFLAGS)
