package releases

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
)

// fixUp gives each release what its shared documents could not, in a patch of the overlay that makes the difference.
// These are JSON patches, because a merge patch would drop the release's empty values.
func (a *attempt) fixUp() {
	a.fixes = map[fixKey]*manifest.Node{}
	relatives := map[*manifest.Node][]*release{}
	var built []*release
	for _, r := range a.releases {
		if r.Built != nil {
			built, relatives[r.Origin.Node] = append(built, r), append(relatives[r.Origin.Node], r)
		}
	}
	// A fix also reaches the overlays built on top of its own, and copies that were renamed from its target. So those
	// come later, and are put right in turn.
	slices.SortStableFunc(built, func(x, y *release) int {
		return cmp.Or(depth(x.Built.Layer)-depth(y.Built.Layer), len(x.Built.Layer.Renames())-len(y.Built.Layer.Renames()))
	})
	fixed := map[*release]int{}
	for range 2 {
		for _, r := range built {
			if writes := a.shortfall(r); len(writes) > 0 {
				a.fix(r, writes, relatives[r.Origin.Node], fixed)
			}
		}
	}
	for _, r := range built {
		if ops := lostNulls(r); len(ops) > 0 {
			a.addPatch(r, rootOf(r.Built.Layer), ops)
		}
	}
}

func depth(l *overlay.Layer) int {
	if l == nil {
		return 0
	}
	return depth(l.Parent) + 1
}

func rootOf(l *overlay.Layer) *overlay.Layer {
	if l.Parent == nil {
		return l
	}
	return rootOf(l.Parent)
}

// shortfall returns what a release still lacks.
func (a *attempt) shortfall(r *release) settings {
	writes, want := settings{}, a.want[r][len(r.stages)-1]
	for _, f := range leaves {
		have := manifest.Get(a.state[r], f.keys()...)
		if same(have, want[f.path]) || (f.path == namespaceField && want[f.path] == nil) {
			continue
		}
		writes[f.path] = cmp.Or(want[f.path], manifest.Null())
	}
	return writes
}

// fix patches a release in the innermost kustomization where that is right for every copy that it reaches.
// fixed holds how far into its build each release has been patched.
func (a *attempt) fix(r *release, writes settings, relatives []*release, fixed map[*release]int) {
	last := fixed[r]
	for _, s := range r.stages {
		last = max(last, s.step.Order)
	}
	l := r.Built.Layer
	for ; l.Parent != nil; l = l.Parent {
		if l.Patched >= last && len(r.FluxPatch) == 0 && !a.repo.Tree.IsNested(l.Dir) &&
			!slices.ContainsFunc(reached(r, l, relatives), func(other arrivalOf) bool { return !sameSettings(a.shortfall(other.release), writes) }) {
			break
		}
	}
	others := reached(r, l, relatives)
	a.addPatch(r, l, a.operations([]*release{r}, writes))
	for _, other := range others {
		if fixed[other.release] <= other.layer.Patched {
			apply(a.state[other.release], writes)
			fixed[other.release] = other.layer.Patched
		}
	}
}

func sameSettings(a, b settings) bool {
	return len(a) == len(b) && !slices.ContainsFunc(fields, func(f field) bool { return !manifest.Equal(a[f.path], b[f.path]) })
}

// arrivalOf is a release as it passes through a layer.
type arrivalOf struct {
	release *release
	layer   *overlay.Layer
}

// reached returns the copies of a release that a patch for it in a layer's kustomization would select. A target fits
// an object's first name as well as its current one.
func reached(r *release, l *overlay.Layer, relatives []*release) []arrivalOf {
	target := r.idAt(l.Patched)
	var found []arrivalOf
	for _, other := range relatives {
		for at := other.Built.Layer; at != nil; at = at.Parent {
			if at.Kustomization != l.Kustomization {
				continue
			}
			first, now := other.stages[0].id, other.idAt(at.Patched)
			if (target.Name == first.Name || target.Name == now.Name) &&
				(target.Namespace == "" || target.Namespace == cmp.Or(first.Namespace, "default") || target.Namespace == cmp.Or(now.Namespace, "default")) {
				found = append(found, arrivalOf{other, at})
			}
		}
	}
	return found
}

func (a *attempt) addPatch(r *release, l *overlay.Layer, ops []operation) {
	list := manifest.Seq()
	for _, o := range ops {
		list.Content = append(list.Content, o.node())
	}
	id, text := r.idAt(l.Patched), manifest.Encode(list)
	key, first := fixKey{l.Kustomization, id.Namespace, text, nil}, fixKey{kustomization: l.Kustomization, origin: r.Origin.Node}
	// A release's second fix must follow its first, so it joins no earlier entry.
	if name := a.fixes[key]; name != nil && a.fixes[first] == nil {
		name.Value += "|" + regexp.QuoteMeta(id.Name)
		a.fixes[first] = name
		a.editor.Draft(l.File, r.Object)
		return
	}
	name := manifest.String(regexp.QuoteMeta(id.Name))
	a.fixes[key], a.fixes[first] = name, name
	a.editor.List(l.Kustomization, overlay.FieldPatches, manifest.Map(
		manifest.Pair("target", manifest.Map(
			manifest.StringPair("group", fluxapi.HelmGroup), manifest.StringPair("kind", fluxapi.HelmRelease),
			manifest.Pair("name", name), manifest.StringPair("namespace", id.Namespace),
		)),
		manifest.Pair("patch", manifest.Literal(text)),
	), r.Object)
}

// fixKey finds a kustomization's entry with some operations, or its entry for a definition.
type fixKey struct {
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
				ops = append(ops, operation{op: "add", path: pointer(at...), value: manifest.Null()})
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
