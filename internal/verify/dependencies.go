package verify

import (
	"cmp"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// dependenciesOf returns the "namespace/name" of each entry in the dependsOn of a release or a Kustomization.
func dependenciesOf(o *inventory.Object) (keys []string) {
	for _, item := range manifest.Items(o.Read(), "spec", "dependsOn") {
		keys = append(keys, cmp.Or(manifest.Str(item, "namespace"), o.Namespace())+"/"+manifest.Str(item, "name"))
	}
	return keys
}

// dependencies finds what the release would wait for in vain.
func (p *pairCheck) dependencies() {
	release, field := p.is.Object, specField("dependsOn")
	if len(dependenciesOf(release)) == 0 {
		return
	}
	for _, v := range p.sources.views(release) {
		for _, key := range dependenciesOf(release) {
			found := v.releasesNamed(key)
			switch {
			case len(found) == 0:
				p.add(Dependencies, release, field, "it depends on %s, and %s has no such release", key, v)
			case len(only(found, fluxapi.IsRelease)) == 0:
				p.add(Dependencies, release, field, "it depends on %s, which is still a legacy release", key)
			case v.leadsTo(key, release.Key(), map[string]bool{}):
				p.add(Dependencies, release, field, "it depends on %s, which leads back to it", key)
			}
		}
	}
}

// releasesNamed returns the releases of either Flux that the cluster may have under a key.
func (v clusterView) releasesNamed(key string) []*inventory.Object {
	return slices.DeleteFunc(slices.Clone(v.releases[key]), func(o *inventory.Object) bool {
		if (v.sync != nil && v.sync.Applies(o)) || appliedBy(o, v.cluster) {
			return false
		}
		return !v.cluster.Assumed || (v.sync != nil && v.sync.Whole && fluxapi.IsRelease(o.ID))
	})
}

func (v clusterView) leadsTo(from, to string, seen map[string]bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(v.releasesNamed(from), func(o *inventory.Object) bool {
		return slices.ContainsFunc(dependenciesOf(o), func(next string) bool { return v.leadsTo(next, to, seen) })
	})
}
