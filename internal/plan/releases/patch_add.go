package releases

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
)

// patchAdder gives each release what its shared documents could not, in a new patch of the overlay that makes the
// difference. These are JSON patches, because a merge patch would drop the release's empty values.
type patchAdder struct {
	*conversion
	// names holds the name in the target of each new entry.
	names map[entryKey]*manifest.Node
	// patchedTo holds how far into its build each release has been given a patch.
	patchedTo map[*release]int
}

// addPatches assumes that every document has been rewritten.
func addPatches(c *conversion) {
	a := &patchAdder{conversion: c, names: map[entryKey]*manifest.Node{}, patchedTo: map[*release]int{}}
	built := slices.DeleteFunc(slices.Clone(c.releases), func(r *release) bool { return r.Built == nil })
	siblings := byDefinition(built)
	// A patch also reaches the overlays built on top of its own, and copies that were renamed from its target. So those
	// come later, and are put right in turn.
	slices.SortStableFunc(built, func(x, y *release) int {
		return cmp.Or(len(layersOf(x.Object))-len(layersOf(y.Object)), len(x.Built.Layer.Renames())-len(y.Built.Layer.Renames()))
	})
	for range 2 {
		for _, r := range built {
			if writes := missingSettings(r); len(writes) > 0 {
				a.correct(r, writes, siblings[r.Origin.Node])
			}
		}
	}
	restoreNulls(c, built)
}

// restoreNulls adds the operations of lostNulls as transformers, since they must follow the one for fluxd's patch file.
func restoreNulls(c *conversion, built []*release) {
	files := map[*overlay.Kustomization]*manifest.File{}
	for _, r := range built {
		ops, root := lostNulls(r), r.Overlay.Root
		if len(ops) == 0 {
			continue
		}
		if files[root] == nil {
			files[root] = c.editor.ListTransformers(root, "flux-patch-nulls.yaml", root.File)
		}
		c.editor.Draft(root.File, r.Object)
		target := releaseTarget(manifest.String(regexp.QuoteMeta(r.ID.Name)), r.ID.Namespace)
		patch := manifest.Pair("patch", manifest.Literal(encodeOperations(ops)))
		c.editor.Draft(files[root], r.Object).Append(edit.Transformer("PatchTransformer", r.Namespace()+"-"+r.ID.Name, target, patch))
	}
}

func releaseTarget(name *manifest.Node, namespace string) manifest.Field {
	return manifest.Pair("target", manifest.Map(
		manifest.StringPair("group", fluxapi.HelmGroup), manifest.StringPair("kind", fluxapi.HelmRelease),
		manifest.Pair("name", name), manifest.StringPair("namespace", namespace),
	))
}

func encodeOperations(ops []operation) string {
	list := manifest.Seq()
	for _, o := range ops {
		list.Content = append(list.Content, o.node())
	}
	return manifest.Encode(list)
}

// missingSettings returns what a release still lacks.
func missingSettings(r *release) settings {
	writes, want := settings{}, r.pass.want[len(r.documents)-1]
	for _, f := range leaves {
		have := r.pass.have[f.path]
		if f.same(have, want[f.path]) || (f.path == namespaceField && want[f.path] == nil) {
			continue
		}
		writes[f.path] = cmp.Or(want[f.path], manifest.Null())
	}
	return writes
}

// correct patches a release in the innermost kustomization where that is right for every sibling that it reaches.
func (a *patchAdder) correct(r *release, writes settings, siblings []*release) {
	last := a.patchedTo[r]
	for _, doc := range r.documents {
		last = max(last, doc.step.Order)
	}
	needsOther := func(other releaseInLayer) bool {
		own := missingSettings(other.release)
		differs := func(f field) bool { return !manifest.Equal(own[f.path], writes[f.path]) }
		return len(own) != len(writes) || slices.ContainsFunc(leaves, differs)
	}
	l := r.Built.Layer
	for ; l.Parent != nil; l = l.Parent {
		appliedLast := l.Patched >= last && len(r.FluxPatch) == 0
		if appliedLast && !a.repo.IsReadOnly(l.Dir) && !reachesAny(r, l, siblings, needsOther) {
			break
		}
	}
	a.addPatch(r, l, operationsForAll([]*release{r}, writes))
	for _, other := range reached(r, l, siblings) {
		if a.patchedTo[other.release] <= other.layer.Patched {
			other.release.pass.have.apply(writes)
			a.patchedTo[other.release] = other.layer.Patched
		}
	}
}

// releaseInLayer is a release as it passes through a layer.
type releaseInLayer struct {
	release *release
	layer   *overlay.Layer
}

// reachesAny stops at the first copy that passes a test. Among the many copies of a base, that is mostly an early one.
func reachesAny(r *release, l *overlay.Layer, siblings []*release, test func(releaseInLayer) bool) bool {
	for some := range slices.Chunk(siblings, 4) {
		if slices.ContainsFunc(reached(r, l, some), test) {
			return true
		}
	}
	return false
}

// reached returns the copies of a release that a patch for it in a layer's kustomization would select. A target fits
// an object's first name as well as its current one.
func reached(r *release, l *overlay.Layer, siblings []*release) []releaseInLayer {
	target := r.idAt(l.Patched)
	var found []releaseInLayer
	for _, other := range siblings {
		for at := other.Built.Layer; at != nil; at = at.Parent {
			if at.Kustomization != l.Kustomization {
				continue
			}
			first, now := other.documents[0].id, other.idAt(at.Patched)
			namespaces := []string{"", cmp.Or(first.Namespace, "default"), cmp.Or(now.Namespace, "default")}
			if (target.Name == first.Name || target.Name == now.Name) && slices.Contains(namespaces, target.Namespace) {
				found = append(found, releaseInLayer{other, at})
			}
		}
	}
	return found
}

func (a *patchAdder) addPatch(r *release, l *overlay.Layer, ops []operation) {
	id, text := r.idAt(l.Patched), encodeOperations(ops)
	key, first := entryKey{l.Kustomization, id.Namespace, text, nil}, entryKey{kustomization: l.Kustomization, origin: r.Origin.Node}
	// A release's second patch must follow its first, so it joins no earlier entry.
	if name := a.names[key]; name != nil && a.names[first] == nil {
		name.Value += "|" + regexp.QuoteMeta(id.Name)
		a.names[first] = name
		a.editor.Draft(l.File, r.Object)
		return
	}
	name := manifest.String(regexp.QuoteMeta(id.Name))
	a.names[key], a.names[first] = name, name
	a.editor.List(l.Kustomization, overlay.FieldPatches, manifest.Map(
		releaseTarget(name, id.Namespace),
		manifest.Pair("patch", manifest.Literal(text)),
	), r.Object)
}

// entryKey finds a kustomization's entry with some operations, or its entry for a definition.
type entryKey struct {
	kustomization    *overlay.Kustomization
	namespace, patch string
	origin           *manifest.Node
}

// lostNulls puts back the empty values that fluxd's patch file kept, and that Kustomize drops when it applies the same.
func lostNulls(r *release) []operation {
	if len(r.FluxPatch) == 0 {
		return nil
	}
	var ops []operation
	var walk func(n *manifest.Node, keys []string)
	walk = func(n *manifest.Node, keys []string) {
		for _, f := range manifest.Fields(n) {
			at := append(slices.Clip(keys), f.Key.Value)
			if manifest.IsNull(f.Value) && f.Value.Value == "" {
				ops = append(ops, operation{op: "add", path: manifest.Pointer(at...), value: manifest.Null()})
			}
			walk(f.Value, at)
		}
		for i, item := range manifest.Items(n) {
			walk(item, append(slices.Clip(keys), strconv.Itoa(i)))
		}
	}
	walk(manifest.Get(r.Read(), "spec", "values"), inSpec("values"))
	return ops
}
