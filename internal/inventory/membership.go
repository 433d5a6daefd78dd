package inventory

import (
	"path"
	"slices"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/tree"
)

// addCluster works out what a cluster's paths apply.
func (r *Repository) addCluster(c *Cluster) {
	if r.scanning == nil {
		r.scanning = map[string][]int{}
	}
	c.folder, r.Clusters = folderName(c.Name), append(r.Clusters, c)
	for _, dir := range c.Paths {
		var roots []*overlay.Kustomization
		if r.Tree.IsDir(dir) {
			roots = r.generated(dir)
		}
		for _, k := range roots {
			o := r.overlay(k)
			o.setFluxPatch(r.patchFileAt(dir))
			c.add(o)
		}
		if len(roots) == 0 {
			c.Scanned, r.scanning[dir] = append(c.Scanned, dir), append(r.scanning[dir], len(r.Clusters)-1)
		}
	}
	for _, o := range r.overlaysBelow(c) {
		c.add(o)
		o.Unbuilt = o.Unbuilt || (c.Fluxd != nil && !c.Fluxd.Incomplete && r.fluxConfigFor(o.Root.Dir) == nil && !r.isGeneratorRoot(o.Root))
	}
}

func (c *Cluster) add(o *Overlay) {
	if !slices.Contains(c.Overlays, o) {
		c.Overlays, o.Clusters = append(c.Overlays, o), append(o.Clusters, c)
	}
}

// overlaysBelow returns the kustomizations that Flux v2 would come upon in a cluster's scanned paths. Those that define
// the same release cannot be meant for one cluster, so they are left out.
func (r *Repository) overlaysBelow(c *Cluster) []*Overlay {
	if len(c.Scanned) == 0 {
		return nil
	}
	var found []*Overlay
	scans := func(k *overlay.Kustomization) bool { return c.Scans(k.Dir) }
	definers := map[string][]*Overlay{}
	for _, k := range r.Graph.All {
		if !scans(k) || k.IsComponent() || slices.ContainsFunc(k.Users, scans) {
			continue
		}
		o := r.overlay(k)
		found = append(found, o)
		for _, object := range o.Objects {
			if name := object.ID.String(); object.IsRelease() {
				definers[name] = append(definers[name], o)
			}
		}
	}
	for _, overlays := range definers {
		if len(slices.Compact(slices.Clone(overlays))) > 1 {
			found = slices.DeleteFunc(found, func(o *Overlay) bool { return slices.Contains(overlays, o) })
		}
	}
	return found
}

// applies reports whether a known cluster applies an object.
func (r *Repository) applies(c *Cluster, o *Object) bool {
	if o.Overlay != nil {
		return slices.Contains(c.Overlays, o.Overlay)
	}
	return c.Scans(o.Origin.File.Path) || slices.ContainsFunc(r.links[o.Origin.File.Path], c.Scans)
}

// assignClusters gives every object its clusters, and assumes one where none is known.
func (r *Repository) assignClusters() {
	assume := func(dir string) *Cluster {
		c := &Cluster{Name: dir, Paths: []string{dir}, Assumed: true, DefaultNamespace: r.Config.DefaultNamespace}
		c.folder, r.Clusters = folderName(dir), append(r.Clusters, c)
		return c
	}
	r.addScannedResources()
	r.dropUnlistedPatches()
	var rest []*Object
	var releaseFiles []string
	for _, o := range r.Objects {
		if o.Clusters == nil {
			o.Clusters = r.Scanners(append([]string{o.File()}, r.links[o.File()]...)...)
		}
		if len(o.Clusters) > 0 {
			continue
		}
		rest = append(rest, o)
		if o.IsRelease() {
			releaseFiles = append(releaseFiles, o.Origin.File.Path)
		}
	}
	if len(rest) > 0 {
		plain := []*Cluster{assume(tree.CommonDir(releaseFiles))}
		if r.Graph.At(plain[0].Name) != nil {
			plain[0].Name = path.Join(plain[0].Name, "*")
		}
		for _, o := range rest {
			o.Clusters = plain
		}
		plain[0].operators = r.operatorsOf(plain[0])
	}
	for _, o := range r.Objects {
		for _, c := range o.Clusters {
			c.Plain = append(c.Plain, o)
		}
	}
	for _, o := range r.Overlays {
		if len(o.Clusters) == 0 {
			c := assume(o.Root.Dir)
			c.add(o)
			c.operators = r.operatorsOf(c)
		}
		for _, object := range o.Objects {
			object.Clusters = o.Clusters
		}
		if o.remoteFluxd != nil {
			o.remoteFluxd.Clusters = o.Clusters
		}
	}
}

// addScannedResources adds the files that a kustomization lists and that another cluster applies as they stand.
func (r *Repository) addScannedResources() {
	listers := map[*manifest.File][]*overlay.Kustomization{}
	for _, k := range r.Graph.All {
		for _, in := range k.Inputs {
			if in.File != nil {
				listers[in.File] = append(listers[in.File], k)
			}
		}
	}
	for _, f := range r.Files {
		if listers[f] == nil {
			continue
		}
		if clusters := slices.DeleteFunc(r.Scanners(f.Path), func(c *Cluster) bool { return c.readsAny(listers[f]) }); len(clusters) > 0 {
			first := len(r.Objects)
			r.addPlain(f)
			for _, o := range r.Objects[first:] {
				o.Clusters = clusters
			}
		}
	}
}

// readsAny reports whether a cluster scans or builds one of some kustomizations.
func (c *Cluster) readsAny(all []*overlay.Kustomization) bool {
	isAmong := func(k *overlay.Kustomization) bool { return slices.Contains(all, k) }
	return slices.ContainsFunc(all, func(k *overlay.Kustomization) bool { return c.Scans(k.Dir) }) ||
		slices.ContainsFunc(c.Overlays, func(o *Overlay) bool { return slices.ContainsFunc(o.Root.Reach(), isAmong) })
}
