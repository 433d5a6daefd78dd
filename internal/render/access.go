package render

import (
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
)

// DependencyURLs returns the repositories from which the target fetches the dependencies of a legacy release's chart.
// There are none for a chart that is not at hand.
func (r *Renderer) DependencyURLs(o *inventory.Object, target fluxapi.Target) (urls []string) {
	release, _ := fluxmodel.ReadLegacy(r.repo, o).Moved(r.repo)
	found, _ := r.library.Find(r.before.checkout, refOf(release.Chart)) // Its folder may load although a dependency fails.
	if found == nil || found.Committed == nil {
		return nil
	}
	for _, d := range (packing.Packer{Target: target}).Subcharts(found.Committed).Wanted {
		urls = append(urls, d.Repository)
	}
	return urls
}

// ArchiveHost returns the host on which an index puts a legacy release's chart, if that is not the index's own.
func (r *Renderer) ArchiveHost(o *inventory.Object, target fluxapi.Target) string {
	return ""
}
