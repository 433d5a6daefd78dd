package audit

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var ruleTarget = rules.Declare(rules.Rule{
	ID: "target-from-objects", Severity: report.Note, Scope: report.ScopeRepository,
	Title:  "The target Flux was taken from the objects",
	Why:    "No flag or configuration names one, and the versions of Flux v2 differ in their fields and defaults.",
	Remedy: "If the cluster runs another, name it with --flux-version.",
})

// withTargetOf returns both states with the Flux for which the later one is written.
func (a *audit) withTargetOf(before, after *inventory.Repository) (_, _ *inventory.Repository) {
	target, reason := installedFlux(after)
	if reason == "" {
		target, reason = fittingFlux(after)
	}
	if reason == "" {
		return before, after
	}
	a.add(nil, ruleTarget.At("", 0, "the target is Flux %s: %s", target.Name, reason))
	earlier, later := *before, *after
	earlier.Config.FluxVersion, later.Config.FluxVersion = target.Name, target.Name
	return &earlier, &later
}

// installedFlux reads the version from the manifests of `flux install`. Of several, the oldest accepts the least.
func installedFlux(r *inventory.Repository) (target fluxapi.Target, reason string) {
	var oldest *version.Version
	for _, o := range r.Objects {
		if o.ID.Kind != "Deployment" || o.ID.Name != "helm-controller" {
			continue
		}
		label := manifest.Str(o.Read(), "metadata", "labels", "app.kubernetes.io/version")
		if v, err := version.ParseGeneric(label); err == nil && (oldest == nil || v.LessThan(oldest)) {
			oldest, target, reason = v, fluxapi.Nearest(v), fmt.Sprintf("%s installs Flux %s", o.File(), v)
		}
	}
	return target, reason
}

// fittingFlux chooses among the targets that refuse the fewest objects. There is no reason to give if the newest does.
func fittingFlux(r *inventory.Repository) (target fluxapi.Target, reason string) {
	objects := slices.DeleteFunc(slices.Clone(r.Objects), func(o *inventory.Object) bool {
		return !fluxapi.IsFluxV2Group(o.ID.Group()) || fluxapi.Newest().APIVersion(o.ID.Kind) == ""
	})
	var best []fluxapi.Target
	fewest := len(objects)
	for _, t := range fluxapi.Targets() {
		refused := len(slices.DeleteFunc(slices.Clone(objects), func(o *inventory.Object) bool { return accepts(t, o) }))
		switch {
		case refused < fewest:
			best, fewest = []fluxapi.Target{t}, refused
		case refused == fewest:
			best = append(best, t)
		}
	}
	if slices.Contains(best, fluxapi.Newest()) {
		return target, ""
	}
	// People write the newest API version that their Flux has.
	target = best[0]
	for _, t := range best {
		if slices.ContainsFunc(objects, func(o *inventory.Object) bool { return o.ID.APIVersion == t.APIVersion(fluxapi.HelmRelease) }) {
			target = t
		}
	}
	if len(best) == 1 {
		return target, "no other fits the objects' API versions and fields as well"
	}
	return target, fmt.Sprintf("the objects' API versions and fields fit Flux %s to %s", best[0].Name, best[len(best)-1].Name)
}

func accepts(t fluxapi.Target, o *inventory.Object) bool {
	return t.Serves(o.ID) && !slices.ContainsFunc(t.LaterFields(o.ID.Kind), func(field fluxapi.LaterField) bool {
		return !manifest.IsNull(manifest.Get(o.Read(), strings.Split("spec."+field.Path, ".")...))
	})
}
