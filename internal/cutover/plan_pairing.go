package cutover

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var rulePairing = rules.Declare(rules.Rule{
	ID: "tested-versions", Severity: report.Note, Scope: report.ScopeCluster,
	Title: "The versions with which this project has run hand-overs",
	Why: "For any other controller, what the plan expects comes from its source. One release goes first and alone, " +
		"so that a mistake shows on it.",
	Remedy: "Unless your controllers have been run, try the hand-over on a test cluster with the same versions first.",
})

// pairing is a Flux on a Kubernetes, each as a minor version.
type pairing struct{ flux, kubernetes string }

func (p pairing) String() string {
	return fmt.Sprintf("Flux %s on Kubernetes %s", p.flux, p.kubernetes)
}

// testedPairings are those on which the end-to-end tests pass. A test holds the docs to this table.
var testedPairings = []struct {
	pairing
	with string
}{
	{pairing{"2.9", "1.34"}, "Flux's real controllers"},
	{pairing{"0.41", "1.21"}, "the real source-controller, a stand-in for helm-controller, and Flux 2.9's kustomize-controller"},
}

// notePairing says with what the cluster's versions have been run, or else which have.
func (p *plan) notePairing() {
	var tested []string
	installed, known := p.installedPairing()
	for _, row := range testedPairings {
		if row.pairing == installed {
			p.raise(rulePairing, "the cluster has %s, which has been run with %s", installed, row.with)
			return
		}
		tested = append(tested, fmt.Sprintf("%s, with %s", row.pairing, row.with))
	}
	state := "the cluster's versions cannot be told"
	if known {
		state = fmt.Sprintf("the cluster has %s, which has not been run", installed)
	}
	p.raise(rulePairing, "%s. These have been run: %s", state, strings.Join(tested, "; "))
}

// installedPairing has the Flux that is installed, which need not be a target.
func (p *plan) installedPairing() (pairing, bool) {
	flux, err := version.ParseGeneric(p.facts.Flux.Release())
	minor, known := p.facts.Server.Minor()
	if err != nil || !known {
		return pairing{}, false
	}
	return pairing{fmt.Sprintf("%d.%d", flux.Major(), flux.Minor()), fmt.Sprint("1.", minor)}, true
}
