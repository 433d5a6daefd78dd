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
	r.Clusters = append(r.Clusters, c)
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
			c.Scanned = append(c.Scanned, dir)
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
	known := slices.Clone(r.Clusters)
	assume := func(dir string) *Cluster {
		c := &Cluster{Name: dir, Paths: []string{dir}, Assumed: true, DefaultNamespace: r.Config.DefaultNamespace}
		r.Clusters = append(r.Clusters, c)
		return c
	}
	r.addScannedResources(known)
	var rest []*Object
	var releaseFiles []string
	for _, o := range r.Objects {
		if o.Clusters == nil {
			o.Clusters = keep(known, func(c *Cluster) bool { return r.applies(c, o) })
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
func (r *Repository) addScannedResources(known []*Cluster) {
	scanners := map[*manifest.File][]*Cluster{}
	for _, k := range r.Graph.All {
		for _, in := range k.Inputs {
			for _, c := range known {
				if in.File != nil && c.Scans(in.File.Path) && !slices.Contains(scanners[in.File], c) && !r.listedWithin(c, in.File) {
					scanners[in.File] = append(scanners[in.File], c)
				}
			}
		}
	}
	for _, f := range r.Files {
		if clusters := scanners[f]; clusters != nil {
			first := len(r.Objects)
			r.addPlain(f)
			for _, o := range r.Objects[first:] {
				o.Clusters = clusters
			}
		}
	}
}

// listedWithin reports whether a kustomization that a cluster scans or builds lists a file.
func (r *Repository) listedWithin(c *Cluster, f *manifest.File) bool {
	lists := func(k *overlay.Kustomization) bool { return slices.Contains(k.Inputs, overlay.Input{File: f}) }
	return slices.ContainsFunc(r.Graph.All, func(k *overlay.Kustomization) bool { return c.Scans(k.Dir) && lists(k) }) ||
		slices.ContainsFunc(c.Overlays, func(o *Overlay) bool { return slices.ContainsFunc(o.Root.Reach(), lists) })
}
