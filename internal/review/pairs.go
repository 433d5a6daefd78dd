package review

import (
	"cmp"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// pairMoved finds the earlier form of each release that has another file, overlay or name than it had. It returns the
// earlier releases that have no later form.
func (c *Change) pairMoved(gone, arrived []*inventory.Object) []*inventory.Object {
	type name struct{ place, name string }
	target := fluxmodel.TargetOf(c.after)
	helmName := func(o *inventory.Object) name {
		id := fluxmodel.ReadIdentity(o, o.Namespace(), target)
		return name{id.Namespace, id.Name}
	}
	charts := chartNames(slices.Concat(gone, arrived), c.before, c.after)
	for _, step := range []struct {
		key  func(*inventory.Object) name
		fits func(was, is *inventory.Object) bool
	}{
		{helmName, mayShareCluster},
		{helmName, func(_, _ *inventory.Object) bool { return true }},
		{func(o *inventory.Object) name { return name{"", o.Key()} }, mayShareCluster},
		// In one file, one likeness tells a renamed release from another that has taken its place.
		{func(o *inventory.Object) name { return name{o.OverlayDir(), o.File()} }, func(was, is *inventory.Object) bool {
			return hasSameName(was, is) || hasSameValues(was, is) || (charts[was] != "" && charts[was] == charts[is])
		}},
		// In another file it takes two.
		{func(o *inventory.Object) name { return name{"", charts[o]} }, func(was, is *inventory.Object) bool {
			return charts[is] != "" && mayShareCluster(was, is) && (hasSameName(was, is) || hasSameValues(was, is))
		}},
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
	return gone
}

// mayShareCluster compares objects of two states, whose assumed clusters may have other names.
func mayShareCluster(a, b *inventory.Object) bool {
	if a.Overlay == nil && b.Overlay == nil && a.Clusters[0].Assumed && b.Clusters[0].Assumed {
		return true
	}
	return slices.ContainsFunc(a.Clusters, func(c *inventory.Cluster) bool { return slices.Contains(inventory.Names(b.Clusters), c.Name) })
}

// chartNames returns the chart of each release. For a chartRef it is that of a HelmChart in one of the states.
func chartNames(releases []*inventory.Object, states ...*inventory.Repository) map[*inventory.Object]string {
	referred := map[manifest.ID]string{}
	for _, state := range states {
		for _, o := range state.Objects {
			if len(releases) > 0 && o.ID.Kind == fluxapi.HelmChart {
				referred[o.Unversioned()] = manifest.Str(o.Read(), "spec", "chart")
			}
		}
	}
	names := map[*inventory.Object]string{}
	for _, o := range releases {
		spec := manifest.Get(o.Read(), "spec")
		names[o] = cmp.Or(manifest.Str(spec, "chart", "name"), manifest.Str(spec, "chart", "path"),
			manifest.Str(spec, "chart", "spec", "chart"), referred[chartRefOf(o)], chartRefOf(o).Name)
	}
	return names
}

// chartRefOf returns what a release's chartRef names, as an object's Unversioned does.
func chartRefOf(release *inventory.Object) manifest.ID {
	ref := manifest.Get(release.Read(), "spec", "chartRef")
	namespace := cmp.Or(manifest.Str(ref, "namespace"), release.Namespace())
	return manifest.ID{Kind: manifest.Str(ref, "kind"), Namespace: namespace, Name: manifest.Str(ref, "name")}
}

// hasSameName goes by the name as it is written, without a kustomization's prefix.
func hasSameName(was, is *inventory.Object) bool {
	return manifest.IDOf(was.Origin.Node).Name == manifest.IDOf(is.Origin.Node).Name
}

func hasSameValues(was, is *inventory.Object) bool {
	values := manifest.Get(was.Read(), "spec", "values")
	return len(manifest.Fields(values)) > 0 && manifest.Equal(values, manifest.Get(is.Read(), "spec", "values"))
}
