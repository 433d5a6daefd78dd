package cluster

import (
	"k8s.io/apimachinery/pkg/util/version"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// OtherFlux is raised where the installed Flux is not the one that a command works with.
var OtherFlux = rules.Declare(rules.Rule{
	ID: "target-does-not-fit-cluster", Severity: report.Warning, Scope: report.ScopeCluster,
	Title:  "The target Flux is not one that the cluster has, or can run",
	Why:    "The cluster may refuse the converted objects, drop fields from them, or treat them otherwise.",
	Remedy: "Pass the --flux-version that will run at the hand-over, or upgrade the cluster first.",

	Question: "Which Flux will run at the hand-over?",
	Answer:   "The newest that every cluster can run.",
	Settle:   "migrate plan",
})

// Flux is an installation of Flux v2.
type Flux struct {
	Namespace string
	// Version is such as "v2.3.0". It is empty if the controllers lack the label that `flux install` sets.
	Version string
	// Controllers maps each controller's name to its image's tag.
	Controllers map[string]string
}

// Release returns the installed Flux, or "". Without the label that `flux install` sets, helm-controller tells.
func (f *Flux) Release() string {
	if f == nil {
		return ""
	}
	if _, err := version.ParseGeneric(f.Version); err == nil {
		return f.Version
	}
	if v, err := version.ParseGeneric(f.Controllers["helm-controller"]); err == nil {
		flux, _ := fluxapi.Shipping(v)
		return flux.Name
	}
	return ""
}

// Target returns the known Flux that is nearest to the installed one, if its version can be told.
func (f *Flux) Target() (fluxapi.Target, bool) {
	if f.later() != "" {
		return fluxapi.Newest(), true
	}
	installed, err := version.ParseGeneric(f.Release())
	if err != nil {
		return fluxapi.Target{}, false
	}
	return fluxapi.Nearest(installed), true
}

// later names what shows that the installed Flux is newer than any target, or returns "".
func (f *Flux) later() string {
	if f == nil {
		return ""
	}
	if v, err := version.ParseGeneric(f.Version); err == nil && fluxapi.IsLaterFlux(v) {
		return "Flux " + f.Version
	}
	tag := f.Controllers["helm-controller"]
	if v, err := version.ParseGeneric(tag); err == nil && fluxapi.IsLaterHelmController(v) {
		return "helm-controller " + tag
	}
	return ""
}

// TooNew returns a warning if the installed Flux is newer than any target. target is what the command takes in its place.
func (f *Flux) TooNew(target fluxapi.Target) (report.Finding, bool) {
	warning := OtherFlux.At("", 0, "the cluster runs %s, which is newer than this program knows; it is treated as Flux %s",
		f.later(), target.Name)
	warning.Remedy = "Update migrate, or read Flux's release notes since " + target.Name + " for changes to Helm releases."
	return warning, f.later() != ""
}
