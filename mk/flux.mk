# Flux v2's controllers, as peers in tests: bin/helm-controller and so on.
bin/%-controller: tools/flux/go.mod
	CGO_ENABLED=0 $(GO) -C tools/flux build -o ../../$@ github.com/fluxcd/$*-controller
