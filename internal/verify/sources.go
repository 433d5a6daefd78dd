package verify

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// objectIndex holds objects by name.
type objectIndex map[fluxmodel.Reference][]*inventory.Object

func (s objectIndex) add(o *inventory.Object) {
	s[fluxmodel.ReferenceTo(o)] = append(s[fluxmodel.ReferenceTo(o)], o)
}

// sourceIndex knows which sources each cluster of the later tree applies.
type sourceIndex struct {
	*comparison
	clusters map[*inventory.Cluster]objectIndex
	// implied holds the releases with an inline chart, by the name of the HelmChart that helm-controller makes for them.
	implied map[*inventory.Cluster]objectIndex
	// shared are the plain manifests and the overlays without releases, which an assumed cluster may well apply.
	shared objectIndex
	// ofSync holds the sources that each group of Kustomizations applies.
	ofSync map[*kustomization.Sync]objectIndex
	// inFolder holds the plain sources of assumed clusters, by their folder.
	inFolder map[nameInFolder][]*inventory.Object
}

type nameInFolder struct {
	cluster *inventory.Cluster
	folder  string
	fluxmodel.Reference
}

func newSourceIndex(c *comparison) *sourceIndex {
	s := &sourceIndex{comparison: c, shared: objectIndex{}, ofSync: map[*kustomization.Sync]objectIndex{}}
	for _, sync := range c.later.Syncs {
		s.ofSync[sync] = objectIndex{}
	}
	s.clusters, s.implied = map[*inventory.Cluster]objectIndex{}, map[*inventory.Cluster]objectIndex{}
	for _, cluster := range c.after.Clusters {
		s.clusters[cluster], s.implied[cluster] = objectIndex{}, objectIndex{}
	}
	hasReleases := map[*inventory.Overlay]bool{}
	for _, o := range c.after.Overlays {
		hasReleases[o] = o.HasReleases()
	}
	for _, o := range c.after.Objects {
		for _, cluster := range o.Clusters {
			if fluxapi.IsSource(o.ID) {
				s.clusters[cluster].add(o)
			} else if ref, ok := impliedChart(o); ok {
				s.implied[cluster][ref] = append(s.implied[cluster][ref], o)
			}
		}
		if fluxapi.IsSource(o.ID) && !hasReleases[o.Overlay] {
			s.shared.add(o)
		}
		for sync, sources := range s.ofSync {
			if fluxapi.IsSource(o.ID) && sync.Applies(o) {
				sources.add(o)
			}
		}
	}
	s.inFolder = map[nameInFolder][]*inventory.Object{}
	for cluster, sources := range s.clusters {
		for ref, objects := range sources {
			if len(objects) < 2 || !cluster.Assumed || len(cluster.Overlays) > 0 {
				continue
			}
			for _, o := range objects {
				key := nameInFolder{cluster, path.Dir(fileOf(o)), ref}
				s.inFolder[key] = append(s.inFolder[key], o)
			}
		}
	}
	return s
}

func impliedChart(o *inventory.Object) (fluxmodel.Reference, bool) {
	if !fluxapi.IsRelease(o.ID) {
		return fluxmodel.Reference{}, false
	}
	source := manifest.Get(o.Read(), "spec", "chart", "spec", "sourceRef")
	ref := referenceIn(source, o)
	ref.Kind, ref.Name = fluxapi.HelmChart, o.Namespace()+"-"+o.ID.Name
	return ref, source != nil
}

// clusterView is the sources that one cluster has: a cluster of the inventory, or else what Flux v2's Kustomizations apply.
type clusterView struct {
	*sourceIndex
	cluster *inventory.Cluster
	sync    *kustomization.Sync
}

func (v clusterView) String() string {
	switch {
	case v.sync != nil:
		return "the cluster defined in " + v.sync.Name
	case !v.cluster.Assumed:
		return "cluster " + v.cluster.Name
	case len(v.cluster.Overlays) > 0:
		return "overlay " + v.cluster.Name
	}
	return "the repository"
}

// views returns one for each cluster that applies a release.
func (s *sourceIndex) views(release *inventory.Object) []clusterView {
	var views []clusterView
	for _, sync := range s.later.Syncs {
		if sync.Applies(release) {
			views = append(views, clusterView{s, cmp.Or(sync.Cluster, release.Clusters[0]), sync})
		}
	}
	if len(views) > 0 {
		return views
	}
	for _, c := range release.Clusters {
		views = append(views, clusterView{s, c, nil})
	}
	return views
}

// find returns the objects that answer to a reference. More than one is a fault.
func (v clusterView) find(ref fluxmodel.Reference, from *inventory.Object) []*inventory.Object {
	if v.sync != nil && (len(v.ofSync[v.sync][ref]) > 0 || v.sync.Whole) {
		return v.ofSync[v.sync][ref]
	}
	found := v.clusters[v.cluster][ref]
	if len(found) == 0 && v.cluster.Assumed {
		found = v.shared[ref]
	}
	for _, sync := range v.later.Syncs {
		if len(found) == 0 && (sync.Applies(from) || slices.Contains(sync.Roots[0].Clusters, v.cluster)) {
			found = v.ofSync[sync][ref]
		}
	}
	// One in the same file is the nearest, and only those beside it can collide with it. The others need no look.
	beside := v.inFolder[nameInFolder{v.cluster, path.Dir(fileOf(from)), ref}]
	inSameFile := func(o *inventory.Object) bool { return slotOf(o).place == slotOf(from).place }
	if (v.byHand || ref.Kind == fluxapi.HelmChart) && slices.ContainsFunc(beside, inSameFile) {
		found = beside
	}
	// What Kustomizations make of one manifest is for different clusters.
	found = slices.CompactFunc(slices.Clone(found), func(a, b *inventory.Object) bool { return a.Origin == b.Origin && v.synced(a) })
	if len(found) < 2 || !v.cluster.Assumed {
		return found
	}
	// Nothing says that one cluster applies them all, so the nearest is meant.
	nearest := slices.MaxFunc(found, func(a, b *inventory.Object) int { return cmp.Compare(nearness(from, a), nearness(from, b)) })
	rivals := slices.DeleteFunc(slices.Clone(found), func(o *inventory.Object) bool { return o == nearest || !v.collide(o, nearest) })
	return append([]*inventory.Object{nearest}, rivals...)
}

// collide reports whether two objects of one name are a fault although their cluster is not known.
func (s *sourceIndex) collide(a, b *inventory.Object) bool {
	if a.Overlay != nil || b.Overlay != nil || !a.SharesCluster(b) {
		return false
	}
	_, newA := s.rejections[a]
	_, newB := s.rejections[b]
	return sameFolder(a, b) || (a.ID.Kind != fluxapi.HelmChart && !s.byHand && (newA || newB))
}

func sameFolder(a, b *inventory.Object) bool { return path.Dir(fileOf(a)) == path.Dir(fileOf(b)) }

func nearness(from, to *inventory.Object) int {
	a, b := slotOf(from).place, slotOf(to).place
	if a == b {
		return len(a) + 1
	}
	return len(strings.TrimPrefix(tree.CommonDir([]string{a, b}), "."))
}

// chartClash returns another object that claims the name of a release's implied HelmChart, or nil.
func (v clusterView) chartClash(release *inventory.Object) *inventory.Object {
	ref, _ := impliedChart(release)
	own := fluxmodel.ReferenceTo(release)
	for _, o := range slices.Concat(v.implied[v.cluster][ref], v.clusters[v.cluster][ref]) {
		if fluxmodel.ReferenceTo(o) != own && (!v.cluster.Assumed || o.Overlay != nil || sameFolder(o, release)) {
			return o
		}
	}
	return nil
}

// unusedSources checks the new sources where no converted release led to them: a duplicate or a refused object still
// stops a cluster's whole sync.
func (c *comparison) unusedSources(uses []use) []Difference {
	used := map[*inventory.Object][]*inventory.Object{}
	for _, u := range uses {
		used[u.source] = append(used[u.source], u.release)
	}
	var all []Difference
	for _, o := range c.added {
		rejections, isSource := c.rejections[o]
		if !isSource {
			continue
		}
		var n recorder
		for _, f := range rejections {
			if used[o] == nil {
				n.add(Validity, o, f.field, "%s: %s", describe(o), f.message)
			}
		}
		for _, cluster := range o.Clusters {
			twins := c.sources.clusters[cluster][fluxmodel.ReferenceTo(o)]
			if cluster.Assumed || len(twins) < 2 || c.synced(o) ||
				slices.ContainsFunc(used[o], func(user *inventory.Object) bool { return appliedBy(user, cluster) }) {
				continue
			}
			if len(used[o]) > 0 {
				n.subject = used[o][0]
			}
			n.add(Sources, o, nil, "cluster %s applies %s from both %s and %s",
				cluster.Name, fluxmodel.ReferenceTo(o), fileOf(twins[0]), fileOf(twins[1]))
		}
		for _, d := range n.list {
			d.Overlay = cmp.Or(d.Overlay, counterpart(c.before, o.Overlay))
			all = append(all, d)
		}
	}
	return all
}
