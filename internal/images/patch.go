package images

import (
	"slices"
	"strconv"

	"fluxmigrate/internal/manifest"
)

// Patched returns an object with an entry of fluxd's patch file applied, as far as images and annotations go: a
// workload's containers merge by name, and everything else as in a JSON merge patch.
func Patched(object, entry *manifest.Node) *manifest.Node {
	if ClassOf(manifest.IDOf(object)) != Workload {
		return manifest.MergePatch(object, entry)
	}
	entry = manifest.Expand(entry)
	Walk(entry, nil, func(n *manifest.Node, at Path) bool {
		if !manifest.IsSeq(n) || len(at) == 0 || !slices.Contains([]string{"containers", "initContainers"}, at[len(at)-1]) {
			return true
		}
		merged := slices.Clone(manifest.Items(at.In(object)))
		for _, item := range n.Content {
			i := slices.IndexFunc(merged, func(c *manifest.Node) bool { return manifest.Str(c, "name") == manifest.Str(item, "name") })
			switch {
			case i < 0:
				merged = append(merged, item)
			case manifest.Str(item, "$patch") == "delete":
				merged = slices.Delete(merged, i, i+1)
			default:
				merged[i] = manifest.MergePatch(merged[i], item)
			}
		}
		n.Content = merged
		return false
	})
	return manifest.MergePatch(object, entry)
}

// Pin adds an image's field, with the value that it has, to a merge patch for an object. It fails for a field in a
// custom resource's list, which Kustomize can only replace whole.
func Pin(patch, object *manifest.Node, field Path) bool {
	workload := ClassOf(manifest.IDOf(object)) == Workload
	for i := range field {
		if manifest.IsSeq(field[:i].In(object)) && !workload {
			return false
		}
	}
	at := patch
	for i, key := range field[:len(field)-1] {
		if index, err := strconv.Atoi(key); err == nil && manifest.IsSeq(at) {
			at = at.Content[index]
			continue
		}
		if manifest.Get(at, key) == nil {
			child := manifest.Map()
			if list := field[:i+1].In(object); manifest.IsSeq(list) {
				// Kustomize moves the containers of a patch to the front, so all are named.
				child = manifest.Seq()
				for _, container := range list.Content {
					child.Content = append(child.Content, manifest.Map(manifest.StringPair("name", manifest.Str(container, "name"))))
				}
			}
			manifest.Set(at, key, child)
		}
		at = manifest.Get(at, key)
	}
	manifest.Set(at, field[len(field)-1], manifest.Expand(field.In(object)))
	return true
}
