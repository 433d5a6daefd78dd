package releases

import (
	"cmp"
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/verify"
)

// nameIndex finds the objects that have one of a release's names, in one of its clusters. A name may stand in thousands
// of folders or overlays, so the index never goes through all its holders for each of them.
type nameIndex struct {
	*index
	// holders is by name and cluster. With no cluster, it has the objects that any cluster may apply: what people wrote
	// for Flux v2 in a folder that no fluxd syncs, as that is how most begin.
	holders map[nameInCluster][]holder
	count   int
	// known holds the rivals that several releases have in common.
	known map[standpoint]*rivals
}

// nameKind tells the three names of a release apart.
type nameKind int

const (
	objectName nameKind = iota
	helmReleaseName
	helmChartName
)

type nameInCluster struct {
	kind    nameKind
	name    string
	cluster *inventory.Cluster
}

// holder is an object with its place in the order of findings.
type holder struct {
	*inventory.Object
	order int
}

// standpoint is all that the rivals of a release with one cluster depend on.
type standpoint struct {
	key, helmKey string
	cluster      *inventory.Cluster
	built        bool
}

// rivals are the holders of a release's names. Only sameName includes the release itself.
type rivals struct {
	sameName, sameHelmName *namesakes
	sameChart              []*inventory.Object
}

func indexNames(x *index) *nameIndex {
	n := &nameIndex{index: x, holders: map[nameInCluster][]holder{}, known: map[standpoint]*rivals{}}
	converted := map[*manifest.File]bool{}
	for _, o := range x.migrated {
		converted[o.Origin.File] = converted[o.Origin.File] || edit.ConvertedEarlier(o)
	}
	add := func(o *inventory.Object, kind nameKind, name string) {
		clusters := o.Clusters
		if o.Clusters[0].Assumed && x.byObject[o] == nil && o.Origin.File != nil && !converted[o.Origin.File] {
			clusters = append(slices.Clip(clusters), nil)
		}
		n.count++
		for _, c := range clusters {
			n.holders[nameInCluster{kind, name, c}] = append(n.holders[nameInCluster{kind, name, c}], holder{o, n.count})
		}
	}
	addRelease := func(o *inventory.Object, helmKey string) {
		add(o, objectName, o.Key())
		add(o, helmReleaseName, helmKey)
		add(o, helmChartName, usualChartName(o))
	}
	for _, r := range x.all {
		addRelease(r.Object, r.helmKey())
	}
	for _, o := range x.migrated {
		addRelease(o, cmp.Or(manifest.Str(o.Read(), "spec", "storageNamespace"), o.Namespace())+"/"+verify.HelmName(x.repo, o))
	}
	for _, o := range x.repo.Objects {
		if o.ID.Kind == fluxapi.HelmChart && fluxapi.IsSource(o.ID) {
			add(o, helmChartName, o.ID.Name)
		}
	}
	return n
}

// holdersNear returns the objects with a name that may share a cluster with a release, in order.
func (n *nameIndex) holdersNear(r *release, kind nameKind, name string) (objects []*inventory.Object) {
	overlaysAreClusters := r.Clusters[0].Assumed && r.Overlay != nil
	found := subset.Where(n.holders[nameInCluster{kind, name, nil}], func(h holder) bool { return !overlaysAreClusters || h.Overlay == nil })
	for _, c := range r.Clusters {
		found = append(found, n.holders[nameInCluster{kind, name, c}]...)
	}
	slices.SortFunc(found, func(a, b holder) int { return a.order - b.order })
	for _, h := range slices.Compact(found) {
		objects = append(objects, h.Object)
	}
	return objects
}

func (n *nameIndex) rivalsOf(r *release) *rivals {
	from := standpoint{r.Key(), r.helmKey(), r.Clusters[0], r.Overlay != nil}
	if found := n.known[from]; found != nil && len(r.Clusters) == 1 {
		return found
	}
	sameName := n.holdersNear(r, objectName, from.key)
	sameHelmName := slices.DeleteFunc(n.holdersNear(r, helmReleaseName, from.helmKey), func(o *inventory.Object) bool {
		return o.Key() == from.key
	})
	// The same release in another folder, and its chart, are another cluster's.
	isSame, converted := map[*inventory.Object]bool{}, map[*manifest.File]bool{}
	for _, o := range sameName {
		isSame[o], converted[o.Origin.File] = true, converted[o.Origin.File] || edit.ConvertedEarlier(o)
	}
	sameChart := slices.DeleteFunc(n.holdersNear(r, helmChartName, usualChartName(r.Object)), func(o *inventory.Object) bool {
		return isSame[o] || converted[o.Origin.File]
	})
	found := &rivals{n.namesakes(r, sameName), n.namesakes(r, sameHelmName), sameChart}
	if len(r.Clusters) == 1 && len(sameName) > 1 {
		n.known[from] = found
	}
	return found
}

// namesakes are the holders of one name, as seen from a release.
type namesakes struct {
	all []*inventory.Object
	// includesOwn is true if the release is among them.
	includesOwn bool
	// The rest holds indexes in all, of those that share a cluster with the release. successors were written for Flux v2
	// by hand.
	sharing, successors []int
	byFolder            map[string][]int
}

func (n *nameIndex) namesakes(r *release, objects []*inventory.Object) *namesakes {
	s := &namesakes{all: objects, includesOwn: slices.Contains(objects, r.Object)}
	if _, count := s.without(r); count == 0 {
		return s
	}
	s.byFolder = map[string][]int{}
	for i, o := range objects {
		if !r.SharesCluster(o) {
			continue
		}
		folder := path.Dir(o.File())
		s.sharing, s.byFolder[folder] = append(s.sharing, i), append(s.byFolder[folder], i)
		if n.byObject[o] == nil && !edit.ConvertedEarlier(o) {
			s.successors = append(s.successors, i)
		}
	}
	return s
}

// without returns the first that is not the release itself, and how many there are.
func (s *namesakes) without(r *release) (first *inventory.Object, count int) {
	i := slices.IndexFunc(s.all, func(o *inventory.Object) bool { return o != r.Object })
	switch {
	case i < 0:
		return nil, 0
	case s.includesOwn:
		return s.all[i], len(s.all) - 1
	}
	return s.all[i], len(s.all)
}

// certain returns the first that surely collides with a release, or nil. With no sync paths, two folders may well be two
// clusters. But among plain manifests, a release that someone wrote for Flux v2 is more likely a successor.
func (s *namesakes) certain(r *release) *inventory.Object {
	lists := [][]int{s.sharing}
	if r.Overlay == nil && r.Clusters[0].Assumed {
		lists = [][]int{s.byFolder[path.Dir(r.File())], s.successors}
	}
	var firsts []int
	for _, list := range lists {
		if at := slices.IndexFunc(list, func(i int) bool { return s.all[i] != r.Object }); at >= 0 {
			firsts = append(firsts, list[at])
		}
	}
	if len(firsts) == 0 {
		return nil
	}
	return s.all[slices.Min(firsts)]
}
