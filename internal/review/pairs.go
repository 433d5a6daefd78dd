package review

import (
	"cmp"
	"slices"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// pairMoved finds the earlier form of each release that has another file, overlay or name than it had.
func (c *Change) pairMoved(gone, arrived []*inventory.Object) {
	type name struct{ place, name string }
	target := fluxmodel.TargetOf(c.after)
	for _, step := range []struct {
		key  func(*inventory.Object) name
		fits func(was, is *inventory.Object) bool
	}{
		{func(o *inventory.Object) name {
			id := fluxmodel.ReadIdentity(o, o.Namespace(), target)
			return name{id.Namespace, id.Name}
		}, func(_, _ *inventory.Object) bool { return true }},
		{func(o *inventory.Object) name { return name{"", o.Key()} }, mayShareCluster},
		{func(o *inventory.Object) name { return name{o.OverlayDir(), o.File()} }, looksAlike},
	} {
		candidates := map[name][]*inventory.Object{}
		for _, o := range gone {
			candidates[step.key(o)] = append(candidates[step.key(o)], o)
		}
		taken := map[*inventory.Object]bool{}
		arrived = slices.DeleteFunc(arrived, func(is *inventory.Object) bool {
			others := candidates[step.key(is)]
			i := slices.IndexFunc(others, func(was *inventory.Object) bool { return !taken[was] && step.fits(was, is) })
			if i >= 0 {
				c.earlier[is], taken[others[i]] = others[i], true
			}
			return i >= 0
		})
		gone = slices.DeleteFunc(gone, func(o *inventory.Object) bool { return taken[o] })
	}
}

// mayShareCluster compares objects of two states, whose assumed clusters may have other names.
func mayShareCluster(a, b *inventory.Object) bool {
	if a.Overlay == nil && b.Overlay == nil && a.Clusters[0].Assumed && b.Clusters[0].Assumed {
		return true
	}
	return slices.ContainsFunc(a.Clusters, func(c *inventory.Cluster) bool { return slices.Contains(inventory.Names(b.Clusters), c.Name) })
}

// looksAlike tells a renamed release from another one that has taken its place in a file.
func looksAlike(was, is *inventory.Object) bool {
	chart := func(o *inventory.Object) string {
		spec := manifest.Get(o.Read(), "spec")
		return cmp.Or(manifest.Str(spec, "chart", "name"), manifest.Str(spec, "chart", "path"),
			manifest.Str(spec, "chart", "spec", "chart"), manifest.Str(spec, "chartRef", "name"))
	}
	values := manifest.Get(was.Read(), "spec", "values")
	hasSameValues := len(manifest.Fields(values)) > 0 && manifest.Equal(values, manifest.Get(is.Read(), "spec", "values"))
	hasSameName := manifest.IDOf(was.Origin.Node).Name == manifest.IDOf(is.Origin.Node).Name
	return hasSameName || hasSameValues || (chart(was) != "" && chart(was) == chart(is))
}
