package live

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var otherFlux = rules.Declare(rules.Rule{
	ID: "target-does-not-fit-cluster", Severity: report.Warning,
	Title:  "The target Flux is not one that the cluster has, or can run",
	Why:    "The cluster may refuse the converted objects, or drop fields from them.",
	Remedy: "Pass the --flux-version that will run at the hand-over, or upgrade the cluster first.",
})

// helmControllers maps a minor version of helm-controller to the Flux that ships it.
var helmControllers = map[[2]uint]string{
	{0, 31}: "0.41", {0, 32}: "2.0", {0, 33}: "2.0", {0, 34}: "2.0", {0, 35}: "2.0", {0, 36}: "2.1", {0, 37}: "2.2",
	{1, 0}: "2.3", {1, 1}: "2.4", {1, 2}: "2.5", {1, 3}: "2.6", {1, 4}: "2.7", {1, 5}: "2.8", {1, 6}: "2.9",
}

// fluxVersion returns the installed Flux, or "". Without the label that `flux install` sets, helm-controller tells.
func (c *Cluster) fluxVersion() string {
	if c.Flux == nil {
		return ""
	}
	if _, err := version.ParseGeneric(c.Flux.Version); err == nil {
		return c.Flux.Version
	}
	if v, err := version.ParseGeneric(c.Flux.Controllers["helm-controller"]); err == nil {
		return helmControllers[[2]uint{v.Major(), v.Minor()}]
	}
	return ""
}

// oldestServing returns the oldest Flux with the cluster's API versions, or "". What it writes, a later one accepts.
func (c *Cluster) oldestServing() string {
	serves := func(api string) bool { return slices.Contains(c.Server.APIs, api) }
	switch helm := fluxapi.HelmGroup + "/"; {
	case serves(helm + "v2beta1"):
		for _, since := range [][2]string{{helm + "v2", "2.3"}, {helm + "v2beta2", "2.2"}, {fluxapi.SourceGroup + "/v1", "2.0"}} {
			if serves(since[0]) {
				return since[1]
			}
		}
		return "0.41"
	case serves(helm + "v2beta2"):
		return "2.7"
	case serves(helm + "v2"):
		return "2.8"
	}
	return ""
}

// target returns the Flux to convert for: the one that was asked for, else the installed one, else "" for the newest.
func (c *Cluster) target(asked string) (string, []report.Finding) {
	warn := func(format string, args ...any) []report.Finding {
		return []report.Finding{otherFlux.At("", 0, format, args...)}
	}
	wanted, _ := fluxapi.ParseTarget(asked) // It was checked when it was read.
	if installed, err := version.ParseGeneric(c.fluxVersion()); err == nil {
		nearest := fluxapi.Targets[0]
		for _, t := range fluxapi.Targets {
			if installed.AtLeast(version.MustParseGeneric(t.Name)) {
				nearest = t
			}
		}
		if asked == "" {
			wanted = nearest
		}
		if v := version.MustParseGeneric(wanted.Name); v.Major() != installed.Major() || v.Minor() != installed.Minor() {
			return wanted.Name, warn("the cluster runs Flux %s, and the target is %s", c.fluxVersion(), wanted.Name)
		}
		return wanted.Name, nil
	}
	if served := c.oldestServing(); served != "" && asked == "" {
		return served, nil
	}
	server, err := version.ParseGeneric(c.Server.Version)
	if err != nil || server.AtLeast(version.MustParseGeneric(wanted.Kubernetes)) {
		return asked, nil
	}
	advice := "no supported Flux runs on it"
	for _, t := range fluxapi.Targets {
		if server.AtLeast(version.MustParseGeneric(t.Kubernetes)) {
			advice = "the newest Flux that fits is " + t.Name
		}
	}
	return asked, warn("Flux %s needs Kubernetes %s, and the cluster runs %s; %s", wanted.Name, wanted.Kubernetes, c.Server.Version, advice)
}
