package migrated

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// LatePatch is most often a patch that was written on a branch from before the conversion.
var LatePatch = rules.Declare(rules.Rule{
	ID: "legacy-patch-for-converted-release", Severity: report.Blocker, Harm: report.StopsSync,
	Title: "A legacy patch targets a converted release",
	Why:   "It no longer matches. Kustomize fails on it or, if it has a target, leaves its settings out in silence.",
	Remedy: "Give the patch the release's apiVersion and Flux v2's field paths, and a target the group helm.toolkit.fluxcd.io. " +
		"During a merge, `migrate resolve` does that.",
})

// latePatches returns a finding for each patch that names a Flux v2 release by a legacy API version.
func latePatches(release *inventory.Object) (all []Finding) {
	for _, p := range LegacyPatches(release) {
		if p.Target == nil { // One with a target may serve a legacy release of another overlay.
			all = append(all, LatePatchFinding(release, p))
		}
	}
	return all
}

// LatePatchFinding is at the patch's body, or at its entry if that has a target.
func LatePatchFinding(release *inventory.Object, p *overlay.Patch) Finding {
	file, line := p.Body.Path(), p.Body.Line(p.Body.Node.Line)
	if p.Target != nil {
		file, line = p.Entry.File.Path, p.Entry.Node.Line
	}
	const text = "this patch in %s is for a legacy API, and the release is %s"
	return About(release, LatePatch.At(file, line, text, p.Owner.Dir, release.ID.APIVersion))
}

// LegacyPatches returns the patches that match nothing in a Flux v2 release's overlay, and would if it were a legacy release.
func LegacyPatches(release *inventory.Object) (all []*overlay.Patch) {
	if release.Overlay == nil {
		return nil
	}
	for _, step := range release.Overlay.Unmatched {
		p := step.Patch
		namespace := manifest.IDOf(p.Body.Node).Namespace
		if p.Target != nil {
			namespace = manifest.Str(p.Target, "namespace")
		}
		fits := func(id manifest.ID) bool {
			return !p.Selects(id) && overlay.Matches(namespace, id.Namespace) && slices.ContainsFunc(fluxapi.LegacyAPIs,
				func(api fluxapi.LegacyAPI) bool {
					return p.Selects(manifest.ID{APIVersion: api.Group + "/" + api.Version, Kind: api.Kind, Name: id.Name})
				})
		}
		if fits(release.ID) || fits(manifest.IDOf(release.Origin.Node)) {
			all = append(all, p)
		}
	}
	return all
}
