.PHONY: test-images

# Flux's image controllers judge what --images writes, with a registry and a Git server on loopback.
test-images: bin/image-reflector-controller bin/image-automation-controller ## Have Flux's image controllers judge what --images writes
	$(GO) test -tags peers -count 1 -run '^TestPeersImage' -v ./convert
