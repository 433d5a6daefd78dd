package cutover

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"fluxmigrate/internal/rules/rulestest"
)

func TestThePlanSaysWhichPairingWasRun(t *testing.T) {
	const others = `\. These have been run: Flux 2.9 on Kubernetes 1.34, with .*; Flux 0.41 on Kubernetes 1.21, with .*stand-in`
	for _, c := range []struct{ flux, kubernetes, want string }{
		{"v2.9.1", "v1.34.3", "has Flux 2.9 on Kubernetes 1.34, which has been run with Flux's real controllers$"},
		{"v0.41.2", "v1.21.14-eks-18ef993", "has Flux 0.41 on Kubernetes 1.21, which has been run with .*a stand-in for helm-controller"},
		{"v0.41.2", "v1.22.4", "has Flux 0.41 on Kubernetes 1.22, which has not been run" + others},
		{"v2.1.2", "v1.34.3", "has Flux 2.1 on Kubernetes 1.34, which has not been run" + others},
		{"v0.38.3", "v1.21.2", "has Flux 0.38 on Kubernetes 1.21, which has not been run" + others},
		{"", "v1.34.3", "versions cannot be told" + others},
	} {
		p, _ := planOn(t, c.flux)
		p.facts.Server.Version = c.kubernetes
		p.notePairing()
		rulestest.Raises("tested-versions").Saying(c.want).Check(t, p.result.Findings)
	}
}

func TestTheDocsSayWhichPairingsWereRun(t *testing.T) {
	for _, name := range []string{"README.md", "docs/cutover.md"} {
		raw, err := os.ReadFile("../../" + name)
		must(t, err)
		text := strings.Join(strings.Fields(string(raw)), " ")
		for _, row := range testedPairings {
			if want := fmt.Sprintf("%s, with %s", row.pairing, row.with); !strings.Contains(text, want) {
				t.Errorf("%s does not say %q", name, want)
			}
		}
	}
}
