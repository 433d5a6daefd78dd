package releases

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/report"
)

// index holds the releases of a repository, and what its patches do to them. Releases that are not selected count
// too, so that no decision depends on the order in which releases convert.
type index struct {
	repo *inventory.Repository
	// all holds the legacy releases, and migrated the Flux v2 releases that are there already.
	all      []*release
	migrated []*inventory.Object
	byObject map[*inventory.Object]*release
	// assumed holds the clusters that have a legacy release and no known sync paths.
	assumed map[*inventory.Cluster]bool
	// hits holds the objects that each patch changes.
	hits map[*overlay.Patch][]*inventory.Object
	// removals holds the releases that each `$patch: delete` removes from some overlay.
	removals map[*overlay.Patch][]*release
	// findings concern no one release.
	findings []report.Finding
}

func findReleases(repo *inventory.Repository) *index {
	x := &index{
		repo: repo, byObject: map[*inventory.Object]*release{}, assumed: map[*inventory.Cluster]bool{},
		hits: PatchHits(repo), removals: map[*overlay.Patch][]*release{},
	}
	for _, o := range repo.Objects {
		switch {
		case fluxapi.IsLegacy(o.ID) && o.Origin.File != nil:
			x.add(&release{Object: o})
		case fluxapi.IsRelease(o.ID):
			x.migrated = append(x.migrated, o)
		default:
			checkUnknownAPI(x, o)
		}
	}
	findUnbuilt(x)
	return x
}

func (x *index) add(r *release) {
	x.all, x.byObject[r.Object] = append(x.all, r), r
	for _, c := range r.Clusters {
		if c.Assumed {
			x.assumed[c] = true
		}
	}
}

func (x *index) report(f report.Finding) { x.findings = append(x.findings, f) }

// converts reports whether an object is a legacy release that this plan converts.
func (x *index) converts(o *inventory.Object) bool {
	r := x.byObject[o]
	return r != nil && r.group.converts()
}

func (x *index) releasesOf(objects []*inventory.Object) []*release {
	releases := make([]*release, len(objects))
	for i, o := range objects {
		releases[i] = x.byObject[o]
	}
	return releases
}

func objectsOf(releases []*release) []*inventory.Object {
	objects := make([]*inventory.Object, len(releases))
	for i, r := range releases {
		objects[i] = r.Object
	}
	return objects
}

// byDefinition lists, for each defining document, the releases that overlays make of it. These are siblings.
func byDefinition(releases []*release) map[*manifest.Node][]*release {
	siblings := map[*manifest.Node][]*release{}
	for _, r := range releases {
		siblings[r.Origin.Node] = append(siblings[r.Origin.Node], r)
	}
	return siblings
}

// readsFile reports whether one of an overlay's kustomizations names a file.
func readsFile(o *inventory.Overlay, file string) bool {
	return slices.ContainsFunc(o.Layers, func(l *overlay.Layer) bool { return slices.Contains(l.Files(), file) })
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
