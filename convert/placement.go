package convert

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/tree"
)

// place is a folder that can hold sources.
type place struct {
	dir string
	// kustomization lists them there. It is nil where they are plain manifests.
	kustomization *overlay.Kustomization
	arrivals      []arrival
}

// arrival is one way in which a cluster gets what a place holds.
type arrival struct {
	cluster *inventory.Cluster
	// overlay and layer are nil for a plain manifest.
	overlay *inventory.Overlay
	layer   *overlay.Layer
	renames []overlay.Step
}

func (a arrival) rename(id manifest.ID) manifest.ID {
	for _, step := range a.renames {
		id = step.Apply(id)
	}
	return id
}

// places holds every place of a tree.
type places struct {
	plain  map[*inventory.Cluster][]*place
	listed map[*overlay.Kustomization]*place
	// given is the place of --sources-dir, or nil.
	given *place
}

func (p *planner) findPlaces() *places {
	all := &places{plain: map[*inventory.Cluster][]*place{}, listed: map[*overlay.Kustomization]*place{}}
	for _, o := range p.repo.Overlays {
		for _, l := range o.Layers {
			at := cmp.Or(all.listed[l.Kustomization], &place{dir: l.Dir, kustomization: l.Kustomization})
			all.listed[l.Kustomization] = at
			for _, c := range o.Clusters {
				at.arrivals = append(at.arrivals, arrival{c, o, l, l.Renames()})
			}
		}
	}
	byDir := map[string]*place{}
	for _, c := range p.repo.Clusters {
		for _, dir := range c.Scanned {
			if p.repo.Tree.IsDir(dir) && !p.belowKustomization(dir, dir) {
				byDir[dir] = cmp.Or(byDir[dir], p.plainPlace(p.narrow(dir)))
			}
		}
		if c.Assumed && len(c.Overlays) == 0 {
			all.plain[c] = []*place{{dir: p.commonDir(c), arrivals: []arrival{{cluster: c}}}}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		for _, a := range byDir[dir].arrivals {
			all.plain[a.cluster] = append(all.plain[a.cluster], byDir[dir])
		}
	}
	if dir := p.repo.Config.SourcesDir; dir != "" {
		dir, _ = p.repo.Tree.Resolve(dir)
		all.given = cmp.Or(all.listed[p.repo.Graph.At(dir)], p.plainPlace(dir))
	}
	return all
}

func (p *planner) plainPlace(dir string) *place {
	at := &place{dir: dir}
	for _, c := range p.repo.Clusters {
		if c.Scans(dir) {
			at.arrivals = append(at.arrivals, arrival{cluster: c})
		}
	}
	return at
}

// belowKustomization reports whether a folder, or one above it up to top, has a kustomization, which Flux v2 would
// build in place of reading the folder.
func (p *planner) belowKustomization(dir, top string) bool {
	for ; p.repo.Graph.At(dir) == nil; dir = path.Dir(dir) {
		if dir == top || dir == "." {
			return false
		}
	}
	return true
}

// narrow moves from a sync path down to the folder that the user asked about, if the same clusters apply both. The
// diff then stays within that folder.
func (p *planner) narrow(dir string) string {
	var files []string
	for _, name := range p.repo.Paths {
		if p.repo.Tree.IsDir(name) {
			name = path.Join(name, sourcesFile)
		}
		files = append(files, name)
	}
	inner := tree.CommonDir(files)
	if !tree.Within(inner, dir) || p.belowKustomization(inner, dir) || len(p.plainPlace(inner).arrivals) != len(p.plainPlace(dir).arrivals) {
		return dir
	}
	return inner
}

// commonDir is the deepest folder with all of a cluster's releases that the user asked about, converted earlier or not.
func (p *planner) commonDir(c *inventory.Cluster) string {
	var files []string
	for _, o := range p.repo.Objects {
		if o.Clusters[0] == c && (p.byObject[o] != nil || convertedEarlier(o)) && p.repo.Selects(o.Origin.File.Path) {
			files = append(files, o.Origin.File.Path)
		}
	}
	return tree.CommonDir(files)
}
