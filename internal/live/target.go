package live

import (
	"k8s.io/apimachinery/pkg/util/version"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/report"
)

// target returns the Flux to convert for: the one that was asked for, else the installed one, else "" for the newest.
func (c *Cluster) target(asked string) (string, []report.Finding) {
	warn := func(format string, args ...any) []report.Finding {
		return []report.Finding{cluster.OtherFlux.At("", 0, format, args...)}
	}
	wanted, _ := fluxapi.ParseTarget(asked) // It was checked when it was read.
	if nearest, known := c.Flux.Target(); known && asked == "" {
		wanted = nearest
	}
	if warning, tooNew := c.Flux.TooNew(wanted); tooNew {
		return wanted.Name, []report.Finding{warning}
	}
	if installed, err := version.ParseGeneric(c.Flux.Release()); err == nil {
		if v := version.MustParseGeneric(wanted.Name); v.Major() != installed.Major() || v.Minor() != installed.Minor() {
			return wanted.Name, warn("the cluster runs Flux %s, and the target is %s", c.Flux.Release(), wanted.Name)
		}
		return wanted.Name, nil
	}
	if served, ok := fluxapi.OldestServing(c.Server.APIs); ok && asked == "" {
		return served.Name, nil
	}
	minor, known := c.Server.Minor()
	if !known || minor >= wanted.KubernetesMinor() {
		return asked, nil
	}
	advice := "no supported Flux runs on it"
	if fitting, ok := fluxapi.NewestOn(minor); ok {
		advice = "the newest Flux that fits is " + fitting.Name
	}
	return asked, warn("Flux %s needs Kubernetes %s, and the cluster runs %s; %s", wanted.Name, wanted.Kubernetes, c.Server.Version, advice)
}
