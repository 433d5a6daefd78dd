package verify

import (
	"maps"
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// clusterSync is what the Flux v2 Kustomizations of one folder apply, with those that they apply in turn. It stands for a
// cluster.
type clusterSync struct {
	dir     string
	roots   []*inventory.Object
	applies map[*inventory.Object]bool
	sources objectIndex
	// whole is true if it applies its own Kustomizations, as after `flux bootstrap`, so that nothing is left to guess.
	whole bool
}

func findSyncs(r *inventory.Repository) []*clusterSync {
	all := only(r.Objects, fluxapi.IsKustomization)
	folders := groupBy(all, func(o *inventory.Object) string { return path.Dir(slotOf(o).place) })
	var syncs []*clusterSync
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		s := &clusterSync{dir: dir, roots: folders[dir], applies: map[*inventory.Object]bool{}, sources: objectIndex{}}
		s.follow(r)
		syncs = append(syncs, s)
	}
	// One that another applies is only a part of a cluster.
	return slices.DeleteFunc(slices.Clone(syncs), func(s *clusterSync) bool {
		return slices.ContainsFunc(syncs, func(other *clusterSync) bool { return other.applies[s.roots[0]] && !s.applies[other.roots[0]] })
	})
}

func (s *clusterSync) follow(r *inventory.Repository) {
	seen := map[string]bool{}
	for queue := slices.Clone(s.roots); len(queue) > 0; queue = queue[1:] {
		dir := fluxmodel.RootedPath(manifest.Str(queue[0].Read(), "spec", "path"))
		if prefix := r.Tree.GitPrefix(); tree.Within(dir, prefix) {
			dir = tree.Rel(prefix, dir)
		}
		// A Kustomization of another repository's root would seem to apply all of this one.
		if seen[dir] || (dir == "." && manifest.Str(queue[0].Read(), "spec", "sourceRef", "name") != "flux-system") {
			continue
		}
		seen[dir] = true
		for _, o := range objectsAt(r, dir) {
			if s.applies[o] {
				continue
			}
			s.applies[o] = true
			if fluxapi.IsSource(o.ID) {
				s.sources.add(o)
			} else if fluxapi.IsKustomization(o.ID) {
				queue = append(queue, o)
			}
		}
	}
	s.whole = s.applies[s.roots[0]]
}

// objectsAt returns what kustomize-controller applies from a folder: its kustomization, or else all that is below it.
func objectsAt(r *inventory.Repository, dir string) []*inventory.Object {
	k := r.Graph.At(dir)
	if k == nil {
		outside := func(o *inventory.Object) bool { return !tree.Within(path.Dir(slotOf(o).place), dir) }
		return slices.DeleteFunc(slices.Clone(r.Objects), outside)
	}
	if i := slices.IndexFunc(r.Overlays, func(o *inventory.Overlay) bool { return o.Root == k }); i >= 0 {
		return r.Overlays[i].Objects
	}
	// The folder is also a base of some overlay, so the inventory has not built it by itself.
	o := &inventory.Overlay{Build: r.Graph.Build(k)}
	clusters := []*inventory.Cluster{{Name: dir, Assumed: true, DefaultNamespace: r.Config.DefaultNamespace}}
	for _, built := range o.Build.Objects {
		object := &inventory.Object{ID: manifest.IDOf(built.Node), Origin: built.Origin, Overlay: o, Built: built, Clusters: clusters}
		o.Objects = append(o.Objects, object)
	}
	return o.Objects
}
