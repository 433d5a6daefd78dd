// Package releases is the first stage of a plan. It converts legacy releases with their patches, and writes the sources
// of their charts.
package releases

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// Result is what the stage has decided.
type Result struct {
	Changes []tree.Change
	// Owners holds, for a changed path, the releases for whose sake it changes.
	Owners map[string][]*inventory.Object
	// Selected holds the legacy releases that the user asked about, and those that must convert along with them.
	Selected map[*inventory.Object]bool
	// Releases has a row for each of those, and for each Flux v2 release that the user asked about.
	Releases []report.Release
	Findings []report.Finding
}

// Plan converts the selected releases of a repository, apart from those that a finding blocks.
func Plan(repo *inventory.Repository, target fluxapi.Target, renderer *render.Renderer) Result {
	p := newPlanner(repo, target)
	p.renderer = renderer
	return p.result(p.run())
}

// Selected returns the releases that Plan may convert, so that their charts can be downloaded before it runs.
func Selected(repo *inventory.Repository, target fluxapi.Target) []*inventory.Object {
	p := newPlanner(repo, target)
	p.findReleases()
	for _, r := range p.releases {
		r.read(repo)
	}
	p.formFamilies()
	p.selectFamilies()
	return objectsOf(slices.DeleteFunc(p.releases, func(r *release) bool { return !r.family.selected }))
}

// Legacy returns every legacy release of a repository, also those in an overlay that does not build.
func Legacy(repo *inventory.Repository) []*inventory.Object {
	p := newPlanner(repo, fluxapi.Target{})
	p.findReleases()
	return objectsOf(p.releases)
}

// PatchHits returns the objects that each patch changes.
func PatchHits(repo *inventory.Repository) map[*overlay.Patch][]*inventory.Object {
	hits := map[*overlay.Patch][]*inventory.Object{}
	for _, o := range repo.Objects {
		if o.Built != nil {
			for _, step := range o.Built.Steps {
				if step.Patch != nil {
					hits[step.Patch] = append(hits[step.Patch], o)
				}
			}
		}
	}
	return hits
}
