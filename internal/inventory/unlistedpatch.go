package inventory

import (
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// UnlistedPatch is about a file that no cluster reads, and is reported all the same.
var UnlistedPatch = rules.Declare(rules.Rule{
	ID: "patch-not-listed", Severity: report.Warning, Scope: report.ScopeRepository, First: true, Unit: "file",
	Title:  "A patch for a release is in no kustomization",
	Why:    "Its settings are not in force. It is left as it is, and would not fit the release once that is converted.",
	Remedy: "Delete the file. If its settings should be in force, list it under `patches` before you convert.",
})

// dropUnlistedPatches takes out the documents that only look like releases: they name no source for a chart, nothing applies
// them, and they have the name of a release in an overlay, or lie below a kustomization.
func (r *Repository) dropUnlistedPatches() {
	isUnread := func(k *overlay.Kustomization) bool { return k.Node == nil } // It may list anything.
	if len(r.Overlays) == 0 || slices.ContainsFunc(r.Graph.All, isUnread) {
		return
	}
	built := map[string]bool{}
	for _, o := range r.Overlays {
		for _, object := range o.Objects {
			if object.IsRelease() && object.Origin.File != nil {
				built[object.ID.Name], built[manifest.Str(object.Origin.Node, "metadata", "name")] = true, true
			}
		}
	}
	r.Objects = slices.DeleteFunc(r.Objects, func(o *Object) bool {
		if !fluxapi.IsLegacy(o.ID) || o.Clusters != nil || namesChartSource(o.Origin.Node) {
			return false
		}
		isApplied := len(r.Scanners(append([]string{o.File()}, r.links[o.File()]...)...)) > 0
		if isApplied || (!built[o.ID.Name] && !r.isBelowKustomization(o.File())) {
			return false
		}
		file, line := o.Position()
		r.Findings = append(r.Findings, UnlistedPatch.At(file, line, "it is a patch for %s that nothing lists", o.ID))
		return true
	})
}

func namesChartSource(n *manifest.Node) bool {
	spec := manifest.Get(n, "spec")
	return manifest.Get(spec, "chart", "repository") != nil || manifest.Get(spec, "chart", "git") != nil ||
		manifest.Get(spec, "chartGitPath") != nil
}

func (r *Repository) isBelowKustomization(file string) bool {
	for file != "." {
		if file = path.Dir(file); r.Graph.At(file) != nil {
			return true
		}
	}
	return false
}
