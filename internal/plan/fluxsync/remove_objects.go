package fluxsync

import (
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/subset"
)

// fluxV1Objects returns fluxd, the operator, the legacy CRDs, and the objects that serve those and nothing else.
func fluxV1Objects(repo *inventory.Repository) []*inventory.Object {
	all := subset.Where(repo.Objects, func(o *inventory.Object) bool { return o.Origin.File != nil && !repo.IsReadOnly(o.File()) })
	own, daemonDirs := map[*inventory.Object]bool{}, map[string]bool{}
	for _, o := range subset.Where(all, repo.IsSurelyFluxV1) {
		own[o], daemonDirs[path.Dir(o.File())] = true, true
	}
	for _, o := range subset.Where(all, isCRD) {
		own[o] = inventory.IsLegacyCRD(o)
	}
	// A part lies in the folder of what it serves. One from elsewhere may have users that no manifest shows.
	parts := subset.Where(all, func(o *inventory.Object) bool {
		return !own[o] && daemonDirs[path.Dir(o.File())] && !isAggregated(o, all) && !edit.IsEncrypted(o.Origin.File)
	})
	inventory.AddParts(own, parts, all)
	// A document goes only if it is Flux v1's in every overlay that builds it.
	kept := map[*manifest.Node]bool{}
	for _, o := range all {
		kept[o.Origin.Node] = kept[o.Origin.Node] || !own[o]
	}
	return slices.DeleteFunc(all, func(o *inventory.Object) bool { return kept[o.Origin.Node] || !repo.WithinPaths(o) })
}

func isCRD(o *inventory.Object) bool { return o.ID.Kind == "CustomResourceDefinition" }

// isAggregated reports whether a ClusterRole may lend its rules to another, whose users no binding of its own shows.
func isAggregated(o *inventory.Object, all []*inventory.Object) bool {
	if o.ID.Kind != "ClusterRole" {
		return false
	}
	return slices.ContainsFunc(manifest.Fields(manifest.Get(o.Read(), "metadata", "labels")), func(label manifest.Field) bool {
		return strings.Contains(label.Key.Value, "aggregate-to-") || slices.ContainsFunc(all, func(other *inventory.Object) bool {
			return other.ID.Kind == "ClusterRole" &&
				manifest.Mentions(manifest.Get(other.Read(), "aggregationRule"), label.Key.Value, false)
		})
	})
}
