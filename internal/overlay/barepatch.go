package overlay

import (
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
)

// BarePatches returns the items of `patches` that are strings. Kustomize 1 to 4 read those as patchesStrategicMerge,
// and so does a build here. Kustomize 5 refuses them.
func (k *Kustomization) BarePatches() []*manifest.Node {
	return subset.Where(k.List(FieldPatches), isBare)
}

func isBare(item *manifest.Node) bool { return manifest.IsScalar(item) && !manifest.IsNull(item) }

// IsInlinePatch reports whether a string that could name a merge patch's file is the patch itself.
func IsInlinePatch(item *manifest.Node) bool {
	return strings.Contains(manifest.Str(item), "kind:") || strings.HasPrefix(manifest.Str(item), "{")
}

// withoutBarePatches returns the kustomization as Kustomize's type can read it. A build takes patches from k.Patches.
func (k *Kustomization) withoutBarePatches() *manifest.Node {
	if len(k.BarePatches()) == 0 {
		return k.Node
	}
	n := manifest.Expand(k.Node)
	list := manifest.Get(n, k.Key(FieldPatches))
	list.Content = slices.DeleteFunc(list.Content, isBare)
	return n
}

// stringPatches reads an entry that is a file's name, or else a patch's text.
func (g *Graph) stringPatches(entry Patch, item *manifest.Node) []*Patch {
	if IsInlinePatch(item) {
		return g.patches(entry, nil, item)
	}
	return g.patches(entry, item, nil)
}
