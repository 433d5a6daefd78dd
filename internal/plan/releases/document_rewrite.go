package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/parallel"
)

// sharedDocument is a definition or a patch, with each release that it is part of. It is written once for all.
type sharedDocument struct {
	document
	uses []use
	done bool
}

// use is a document's part in one release, in whose documents it has that index.
type use struct {
	release *release
	index   int
}

func (s *sharedDocument) releases() []*release {
	all := make([]*release, len(s.uses))
	for i, u := range s.uses {
		all[i] = u.release
	}
	return all
}

// want returns the value of a field that the release needs once the document has been applied.
func (u use) want(f field) *manifest.Node { return u.release.pass.want[u.index][f.path] }

// defines reports whether the document starts a release, or replaces its whole spec.
func (s *sharedDocument) defines() bool {
	return manifest.Str(s.node, "spec", "$patch") == "replace" || slices.ContainsFunc(s.uses, func(u use) bool { return u.index == 0 })
}

// documentWriter rewrites, in one pass, the documents that the converted releases are made of. It assumes that each
// release has its source.
type documentWriter struct {
	*conversion
	// ignoreEdits holds the edit that translates fluxcd.io/ignore in a document.
	ignoreEdits map[*manifest.Node]func(*manifest.Draft)
	// mergedBack counts the entries that no longer name the copy of a split patch.
	mergedBack map[*overlay.Body]int
	// fluxPatchEntries are converted later, once it is known in which file they end up.
	fluxPatchEntries []fluxPatchEntry
}

// rewriteDocuments converts each definition and patch, bases before the patches on top of them.
func (w *documentWriter) rewriteDocuments() {
	shared := map[*manifest.Node]*sharedDocument{}
	var order []*sharedDocument
	var built []*release
	for _, r := range w.releases {
		if r.Built != nil || w.repo.Graph.Lists(r.Origin.File.Path) {
			built = append(built, r)
		} else {
			w.rewritePlain(r)
		}
	}
	for i, want := range parallel.Map(built, func(r *release) []settings { return wantedSettings(w.conversion, r) }) {
		r := built[i]
		r.pass.want, r.pass.have = want, settings{}
		for j, doc := range r.documents {
			if shared[doc.node] == nil {
				shared[doc.node] = &sharedDocument{document: doc}
				order = append(order, shared[doc.node])
			}
			shared[doc.node].uses = append(shared[doc.node].uses, use{r, j})
		}
	}
	users := patchesByBody(w.repo.Graph)
	var visit func(s *sharedDocument)
	visit = func(s *sharedDocument) {
		if s.done {
			return
		}
		s.done = true
		for _, u := range s.uses {
			if u.index > 0 {
				visit(shared[u.release.documents[u.index-1].node])
			}
		}
		w.rewriteDocument(s, users[s.node])
	}
	for _, s := range order {
		visit(s)
	}
	w.retargetRemovals()
	for body, dropped := range w.mergedBack {
		if dropped == len(users[body.Node]) {
			w.editor.Delete(body.Path())
		}
	}
}

// rewritePlain converts a release that shares its document with no other.
func (w *documentWriter) rewritePlain(r *release) {
	d, annotate := w.editor.Draft(r.Origin.File, r.Object), w.ignoreEdits[r.Origin.Node]
	d.Later(r.Origin.Node, func() {
		if annotate != nil {
			annotate(d)
		}
		rewriteObject(w.options, d, &sharedDocument{document: r.documents[0], uses: []use{{r, 0}}}, wantedSettings(w.conversion, r)[0])
	})
}

func patchesByBody(graph *overlay.Graph) map[*manifest.Node][]*overlay.Patch {
	users := map[*manifest.Node][]*overlay.Patch{}
	for _, k := range graph.All {
		for _, patch := range k.Patches {
			users[patch.Body.Node] = append(users[patch.Body.Node], patch)
		}
	}
	return users
}

func (w *documentWriter) rewriteDocument(s *sharedDocument, patches []*overlay.Patch) {
	writes := s.decide(w.sources)
	var ops []operation
	if s.isJSON() {
		ops = operationsForAll(s.releases(), writes)
	} else {
		for _, r := range s.releases() {
			if s.defines() {
				r.pass.have = settings{}
			}
			if r.Built != nil {
				r.pass.have.apply(writes)
			}
		}
	}
	rewrite := func(d *manifest.Draft) {
		if annotate := w.ignoreEdits[s.node]; annotate != nil {
			annotate(d)
		}
		if s.isJSON() {
			rewriteOperations(d.Node(s.node), ops)
		} else {
			rewriteObject(w.options, d, s, writes)
		}
	}
	switch {
	case len(patches) > 0:
		w.rewritePatch(s, patches, len(writes) == 0, rewrite)
	case s.uses[0].index == 0:
		d := w.editor.Draft(s.file, objectsOf(s.releases())...)
		d.Later(s.node, func() { rewrite(d) })
	default:
		w.fluxPatchEntries = append(w.fluxPatchEntries, fluxPatchEntry{s, rewrite})
	}
}

// decide returns what a document must set. Where its releases need different things, addPatches adds the rest.
func (s *sharedDocument) decide(sources *sourceIndex) settings {
	if len(s.uses) == 1 && len(s.uses[0].release.documents) == 1 {
		return s.uses[0].release.pass.want[0]
	}
	writes := settings{}
	for _, f := range leaves {
		// A release in which a later patch changes the field has no say.
		uses := slices.DeleteFunc(slices.Clone(s.uses), func(u use) bool {
			want := u.release.pass.want
			return !f.same(want[u.index][f.path], want[len(want)-1][f.path])
		})
		if len(uses) == 0 {
			uses = s.uses
		}
		value := uses[0].want(f)
		agreed := !slices.ContainsFunc(uses, func(u use) bool { return !f.same(u.want(f), value) })
		switch {
		case s.defines():
			value = forDefinition(sources, f, uses, agreed)
		case !agreed || f.path == namespaceField:
			continue
		case value != nil && spellsOut(s.document, f):
		case !slices.ContainsFunc(uses, func(u use) bool { return s.changes(u, f) }):
			continue
		case value == nil:
			value = unset(s.releases(), f)
		}
		if value != nil {
			writes[f.path] = value
		}
	}
	return writes
}

// forDefinition picks a field's value for a base.
func forDefinition(sources *sourceIndex, f field, uses []use, agreed bool) *manifest.Node {
	// A release that is applied as it stands has no overlay in which to be corrected.
	bare := slices.IndexFunc(uses, func(u use) bool { return u.release.Built == nil || u.release.Built.Layer.Parent == nil })
	switch {
	case f.path == namespaceField:
		// Patches find their object by namespace, and an empty one is the same to them as "default".
		if v := uses[0].want(f); v != nil && (agreed || bare >= 0) && (v.Value == "default" || len(uses[0].release.documents) == 1) {
			return v
		}
		if bare >= 0 && uses[bare].release.Built == nil {
			return uses[bare].want(f)
		}
		return nil
	case bare >= 0:
		return uses[bare].want(f)
	case !agreed && (f.path == "releaseName" || f.path == "storageNamespace" || strings.HasSuffix(f.path, "sourceRef.namespace")):
		return nil // No one value is right, and a wrong one would be inherited by the next overlay.
	case !agreed && f.path == "chart.spec.sourceRef.name":
		// Overlays rename the source. The base names it as it is written.
		if key, _ := sourceOf(uses[0].release, uses[0].release.documents[0].spec); sources.wanted[key] != nil {
			return manifest.String(sources.wanted[key].name)
		}
	}
	if agreed {
		return uses[0].want(f)
	}
	// The most common value leaves the fewest overlays to correct. It is nearly always among the first few.
	best, most := uses[0].want(f), 0
	for _, u := range uses[:min(len(uses), 20)] {
		if n := count(uses, func(other use) bool { return f.same(other.want(f), u.want(f)) }); n > most {
			best, most = u.want(f), n
		}
	}
	return best
}

// changes reports whether a patch has to change a field of a release. One that names its release also mends what the
// base had to leave open; one with a selector may reach others, and does only what it did.
func (s *sharedDocument) changes(u use, f field) bool {
	want := u.release.pass.want
	if s.step.Patch != nil && s.step.Patch.Target != nil && f.same(want[u.index-1][f.path], want[u.index][f.path]) {
		return false
	}
	return !f.same(u.release.pass.have[f.path], want[u.index][f.path])
}

// unset returns the value with which a patch takes a setting back.
func unset(releases []*release, f field) *manifest.Node {
	if slices.ContainsFunc(releases, func(r *release) bool {
		n := r.pass.have[f.path]
		return n != nil && n.Tag == "!!bool"
	}) {
		return manifest.Bool(false)
	}
	return manifest.Null()
}

// spellsOut reports whether a patch spells out the legacy form of a field. That pins it, even if the base says the same.
func spellsOut(doc document, f field) bool {
	return slices.ContainsFunc(f.statedBy(), func(from string) bool {
		path := inSpec(strings.Split(from, ".")...)
		if !doc.isJSON() {
			return !manifest.IsNull(manifest.Get(doc.node, path...))
		}
		return f.path != "valuesFrom" && slices.ContainsFunc(doc.node.Content, func(op *manifest.Node) bool {
			return manifest.Str(op, "path") == manifest.Pointer(path...) && manifest.Str(op, "op") != "test" && manifest.Get(op, "value") != nil
		})
	})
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
