package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/parallel"
)

// site is one document, with each release of which it is a stage.
type site struct {
	stage
	uses []use
	done bool
}

type use struct {
	release *release
	stage   int
}

func (s *site) releases() []*release {
	all := make([]*release, len(s.uses))
	for i, u := range s.uses {
		all[i] = u.release
	}
	return all
}

// defines reports whether the document starts a release, or replaces its whole spec.
func (s *site) defines() bool {
	return manifest.Str(s.node, "spec", "$patch") == "replace" || slices.ContainsFunc(s.uses, func(u use) bool { return u.stage == 0 })
}

// rewriteDocuments converts each definition and patch, bases before the patches on top of them.
func (a *attempt) rewriteDocuments() {
	sites := map[*manifest.Node]*site{}
	var order []*site
	var built []*release
	for _, r := range a.releases {
		if r.Built != nil || a.repo.Graph.Lists(r.Origin.File.Path) {
			built = append(built, r)
		} else {
			a.rewritePlain(r)
		}
	}
	for i, want := range parallel.Map(built, a.wanted) {
		r := built[i]
		a.want[r], a.state[r] = want, manifest.Map()
		for j, s := range r.stages {
			if sites[s.node] == nil {
				sites[s.node] = &site{stage: s}
				order = append(order, sites[s.node])
			}
			sites[s.node].uses = append(sites[s.node].uses, use{r, j})
		}
	}
	users := a.patchesByBody()
	var visit func(s *site)
	visit = func(s *site) {
		if s.done {
			return
		}
		s.done = true
		for _, u := range s.uses {
			if u.stage > 0 {
				visit(sites[u.release.stages[u.stage-1].node])
			}
		}
		a.rewriteSite(s, users[s.node])
	}
	for _, s := range order {
		visit(s)
	}
	a.retargetRemovals()
	for body, dropped := range a.rejoined {
		if len(dropped) == len(users[body.Node]) {
			a.editor.Delete(body.Path())
		}
	}
}

// rewritePlain converts a release that shares its document with no other.
func (a *attempt) rewritePlain(r *release) {
	d, annotate := a.editor.Draft(r.Origin.File, r.Object), a.annotations[r.Origin.Node]
	d.Later(r.Origin.Node, func() {
		if annotate != nil {
			annotate(d)
		}
		a.rewriteObject(d, &site{stage: r.stages[0], uses: []use{{r, 0}}}, a.wanted(r)[0])
	})
}

func (a *attempt) patchesByBody() map[*manifest.Node][]*overlay.Patch {
	users := map[*manifest.Node][]*overlay.Patch{}
	for _, k := range a.repo.Graph.All {
		for _, patch := range k.Patches {
			users[patch.Body.Node] = append(users[patch.Body.Node], patch)
		}
	}
	return users
}

func (a *attempt) rewriteSite(s *site, patches []*overlay.Patch) {
	writes := a.decide(s)
	var ops []operation
	if s.isJSON() {
		ops = a.operations(s.releases(), writes)
	} else {
		for _, r := range s.releases() {
			if s.defines() {
				a.state[r] = manifest.Map()
			}
			if r.Built != nil {
				apply(a.state[r], writes)
			}
		}
	}
	rewrite := func(d *manifest.Draft) {
		if annotate := a.annotations[s.node]; annotate != nil {
			annotate(d)
		}
		if s.isJSON() {
			rewriteOperations(d.Node(s.node), ops)
		} else {
			a.rewriteObject(d, s, writes)
		}
	}
	switch {
	case len(patches) > 0:
		a.rewritePatch(s, patches, len(writes) == 0, rewrite)
	case s.uses[0].stage == 0:
		d := a.editor.Draft(s.file, objectsOf(s.releases())...)
		d.Later(s.node, func() { rewrite(d) })
	default:
		a.fluxPatchEntries = append(a.fluxPatchEntries, fluxPatchEntry{s, rewrite})
	}
}

// decide returns what a document must set. Where its releases need different things, fixUp adds the rest.
func (a *attempt) decide(s *site) settings {
	if len(s.uses) == 1 && len(s.uses[0].release.stages) == 1 {
		return a.want[s.uses[0].release][0]
	}
	writes := settings{}
	for _, f := range leaves {
		// A release in which a later patch changes the field has no say.
		uses := slices.DeleteFunc(slices.Clone(s.uses), func(u use) bool {
			want := a.want[u.release]
			return !same(want[u.stage][f.path], want[len(want)-1][f.path])
		})
		if len(uses) == 0 {
			uses = s.uses
		}
		value := a.want[uses[0].release][uses[0].stage][f.path]
		agreed := !slices.ContainsFunc(uses, func(u use) bool { return !same(a.want[u.release][u.stage][f.path], value) })
		switch {
		case s.defines():
			value = a.forDefinition(f, uses, agreed)
		case !agreed || f.path == namespaceField:
			continue
		case value != nil && states(s.stage, f):
		case !slices.ContainsFunc(uses, func(u use) bool { return a.changes(s, u, f) }):
			continue
		case value == nil:
			value = a.unset(s.releases(), f)
		}
		if value != nil {
			writes[f.path] = value
		}
	}
	return writes
}

// forDefinition picks a field's value for a base.
func (a *attempt) forDefinition(f field, uses []use, agreed bool) *manifest.Node {
	valueOf := func(u use) *manifest.Node { return a.want[u.release][u.stage][f.path] }
	// A release that is applied as it stands has no overlay in which to be corrected.
	bare := slices.IndexFunc(uses, func(u use) bool { return u.release.Built == nil || u.release.Built.Layer.Parent == nil })
	switch {
	case f.path == namespaceField:
		// Patches find their object by namespace, and an empty one is the same to them as "default".
		if v := valueOf(uses[0]); v != nil && (agreed || bare >= 0) && (v.Value == "default" || len(uses[0].release.stages) == 1) {
			return v
		}
		if bare >= 0 && uses[bare].release.Built == nil {
			return valueOf(uses[bare])
		}
		return nil
	case bare >= 0:
		return valueOf(uses[bare])
	case !agreed && (f.path == "releaseName" || f.path == "storageNamespace" || strings.HasSuffix(f.path, "sourceRef.namespace")):
		return nil // No one value is right, and a wrong one would be inherited by the next overlay.
	case !agreed && f.path == "chart.spec.sourceRef.name":
		// Overlays rename the source. The base names it as it is written.
		if key, _ := uses[0].release.sourceOf(uses[0].release.stages[0].spec); a.sources.wanted[key] != nil {
			return manifest.String(a.sources.wanted[key].name)
		}
	}
	if agreed {
		return valueOf(uses[0])
	}
	best, most := valueOf(uses[0]), 0
	for _, u := range uses[:min(len(uses), 20)] {
		if n := count(uses, func(other use) bool { return same(valueOf(other), valueOf(u)) }); n > most {
			best, most = valueOf(u), n
		}
	}
	return best
}

// changes reports whether a patch has to change a field of a release. One that names its release also mends what the
// base had to leave open; one with a selector may reach others, and does only what it did.
func (a *attempt) changes(s *site, u use, f field) bool {
	want := a.want[u.release]
	if s.step.Patch != nil && s.step.Patch.Target != nil && same(want[u.stage-1][f.path], want[u.stage][f.path]) {
		return false
	}
	return !same(manifest.Get(a.state[u.release], f.keys()...), want[u.stage][f.path])
}

// unset returns the value with which a patch takes a setting back.
func (a *attempt) unset(releases []*release, f field) *manifest.Node {
	if slices.ContainsFunc(releases, func(r *release) bool {
		n := manifest.Get(a.state[r], f.keys()...)
		return n != nil && n.Tag == "!!bool"
	}) {
		return manifest.Bool(false)
	}
	return manifest.Null()
}

// states reports whether a patch spells out the legacy form of a field. That pins it, even if the base says the same.
func states(s stage, f field) bool {
	return slices.ContainsFunc(f.statedBy(), func(from string) bool {
		path := inSpec(strings.Split(from, ".")...)
		if !s.isJSON() {
			return !manifest.IsNull(manifest.Get(s.node, path...))
		}
		return f.path != "valuesFrom" && slices.ContainsFunc(s.node.Content, func(op *manifest.Node) bool {
			return manifest.Str(op, "path") == pointer(path...) && manifest.Str(op, "op") != "test" && manifest.Get(op, "value") != nil
		})
	})
}

// stateKeys holds one node for each key of a field, for the states of all releases.
var stateKeys = func() map[string]*manifest.Node {
	keys := map[string]*manifest.Node{}
	for _, f := range fields {
		for _, key := range f.keys() {
			keys[key] = manifest.String(key)
		}
	}
	return keys
}()

// apply merges settings into a release's state.
func apply(state *manifest.Node, writes settings) {
	for path, value := range writes {
		keys := fields[fieldIndex[path]].keys()
		if manifest.IsNull(value) {
			manifest.Take(manifest.Get(state, keys[:len(keys)-1]...), keys[len(keys)-1])
			continue
		}
		at := state
		for _, key := range keys[:len(keys)-1] {
			if manifest.Index(at, key) < 0 {
				at.Content = append(at.Content, stateKeys[key], manifest.Map())
			}
			at = manifest.Get(at, key)
		}
		manifest.Take(at, keys[len(keys)-1])
		at.Content = append(at.Content, stateKeys[keys[len(keys)-1]], value)
	}
}

func count[T any](items []T, matches func(T) bool) int {
	n := 0
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}
