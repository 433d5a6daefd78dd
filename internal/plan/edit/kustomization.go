package edit

import (
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/tree"
)

// afterMergePatches are the keys of a kustomization that take effect after its patchesStrategicMerge.
var afterMergePatches = []string{
	"patches", "namespace", "namePrefix", "nameSuffix", "patchesJson6902", "replacements", "transformers", "images",
}

// ListFluxPatch has an overlay apply a patch file last, as fluxd did, and by the built names that its entries have.
//
// It never uses `patches`, where Kustomize 4 refuses a file of several documents. The overlay must also build
// with the Kustomize of a fluxd that still runs, and with the team's own.
func (e *Editor) ListFluxPatch(repo *inventory.Repository, k *overlay.Kustomization, f *manifest.File, owners ...*inventory.Object) {
	name := manifest.String(tree.Rel(k.Dir, f.Path))
	later := slices.ContainsFunc(afterMergePatches, func(key string) bool { return manifest.Get(k.Node, k.Key(key)) != nil })
	if !later && repo.BuiltByKubectl(k) { // Until 1.21 its Kustomize was 2.0, which has no transformers.
		e.List(k, overlay.FieldMerge, name, owners...)
		return
	}
	file := e.ListTransformers(k, "flux-patch-transformer.yaml", f, owners...)
	own := strings.NewReplacer("-transformer", "", ".yaml", "").Replace(path.Base(file.Path))
	e.Draft(file).Append(Transformer("PatchStrategicMergeTransformer", own, manifest.Pair("paths", manifest.Seq(name))))
}

// ListTransformers creates a file with the line endings of another, and has a kustomization apply it last.
func (e *Editor) ListTransformers(k *overlay.Kustomization, name string, like *manifest.File, owners ...*inventory.Object) *manifest.File {
	file := e.Create(path.Join(k.Dir, name), like)
	e.Draft(file, owners...)
	e.List(k, overlay.FieldTransformers, manifest.String(path.Base(file.Path)), owners...)
	return file
}

// Transformer returns the configuration of one of Kustomize's own transformers.
func Transformer(kind, name string, settings ...manifest.Field) *manifest.Node {
	head := []manifest.Field{
		manifest.StringPair("apiVersion", "builtin"), manifest.StringPair("kind", kind), manifest.Pair("metadata", NameRef(name)),
	}
	return manifest.Map(append(head, settings...)...)
}

// RespellBarePatches rewrites the file names under a kustomization's `patches`, which Kustomize 5 refuses. Each becomes
// an entry with a path. If one of the files has several documents, they all move to patchesStrategicMerge.
func (e *Editor) RespellBarePatches(k *overlay.Kustomization, owners ...*inventory.Object) {
	d, bare := e.Draft(k.File, owners...), k.BarePatches()
	root, key := d.Node(k.Node), k.Key(overlay.FieldPatches)
	list := d.Node(manifest.Get(k.Node, key))
	several := slices.ContainsFunc(k.Patches, func(p *overlay.Patch) bool {
		return slices.Contains(bare, p.Entry.Node) && len(p.Body.File.Objects()) > 1
	})
	if several && len(bare) == len(list.Content) && manifest.Get(k.Node, k.Key(overlay.FieldMerge)) == nil {
		manifest.Lookup(root, key).Key.Value = overlay.FieldMerge
		return
	}
	for _, item := range bare {
		own := d.Node(item)
		switch {
		case several:
			list.Content = slices.DeleteFunc(list.Content, func(n *manifest.Node) bool { return n == own })
			e.List(k, overlay.FieldMerge, own)
		case overlay.IsInlinePatch(item):
			list.Content[slices.Index(list.Content, own)] = manifest.Map(manifest.Pair("patch", own))
		default: // The item itself becomes the mapping, so that its comments stay with it.
			*own = *manifest.Map(manifest.Pair("path", manifest.Expand(own)))
		}
	}
	if len(list.Content) == 0 {
		manifest.Take(root, key)
	}
}

// Unlist takes a file out of the resources of each kustomization that names it.
func (e *Editor) Unlist(graph *overlay.Graph, file string) {
	for _, k := range graph.All {
		for _, item := range k.List("resources") {
			if path.Join(k.Dir, item.Value) != file {
				continue
			}
			d := e.Draft(k.File)
			list := d.Node(manifest.Get(k.Node, k.Key("resources")))
			list.Content = slices.DeleteFunc(list.Content, func(n *manifest.Node) bool { return n == d.Node(item) })
			if len(list.Content) == 0 && len(k.List("bases")) > 0 { // List added the key.
				manifest.Take(d.Node(k.Node), k.Key("resources"))
			}
		}
	}
}
