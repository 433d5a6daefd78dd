package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

var (
	ignoredRelease = rules.Declare(rules.Rule{
		ID: "ignored-release", Severity: report.Warning, Harm: report.StopsRelease,
		Title: "Flux v1 was told to ignore a release",
		Why: "Flux v2 is told the same, so it will not create the HelmRelease. If the release is live, the operator kept " +
			"reconciling it, and after the hand-over nothing will.",
		Remedy: "If it should run, make the manifest match the live release, and remove both annotations.",
	})
	// IgnoreTranslated is also raised where a patch of the sync objects does the translation.
	IgnoreTranslated = rules.Declare(rules.Rule{
		ID: "ignore-translated", Severity: report.Note,
		Title:  "An object gets Flux v2's form of fluxcd.io/ignore",
		Why:    "Flux v2 does not know that annotation, and would apply or prune the object.",
		Remedy: "Remove the old annotation once fluxd is gone.",
	})
	ignoreLeft = rules.Declare(rules.Rule{
		ID: "ignore-not-translated", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "An object that Flux v1 ignores could not be edited",
		Why:    "Flux v2 does not know fluxcd.io/ignore, and would apply or prune the object.",
		Remedy: "Before Flux v2 syncs it, add kustomize.toolkit.fluxcd.io/reconcile: disabled, or prune: disabled for sync_only.",
	})
)

// ignoreDocument is a document that sets fluxcd.io/ignore.
type ignoreDocument struct {
	file *manifest.File
	node *manifest.Node
	body *overlay.Body
	// key is the annotation as it spells it, and mode what it sets.
	key, mode string
	// undoes holds the modes of earlier documents that it overrides.
	undoes []string
}

// ignoreIn returns what a document says of fluxcd.io/ignore, or nil.
func ignoreIn(file *manifest.File, node *manifest.Node, body *overlay.Body) *ignoreDocument {
	annotations := manifest.Get(node, "metadata", "annotations")
	for _, op := range manifest.Items(node) {
		keys := pointerKeys(manifest.Str(op, "path"))
		if len(keys) == 3 && keys[1] == "annotations" && slices.Contains(edit.IgnoreKeys, keys[2]) && manifest.Str(op, "op") != "test" {
			annotations = manifest.Map(manifest.Field{Key: manifest.String(keys[2]), Value: manifest.Null()})
			if value := manifest.Get(op, "value"); value != nil {
				annotations.Content[1] = value
			}
		} else if value := manifest.Get(op, "value"); manifest.Str(op, "path") == "/metadata/annotations" && value != nil {
			annotations = value
		}
	}
	for _, key := range edit.IgnoreKeys {
		if manifest.Lookup(annotations, key).Key != nil {
			return &ignoreDocument{file: file, node: node, body: body, key: key, mode: edit.IgnoreMode(annotations)}
		}
	}
	return nil
}

// translateIgnore gives each selected object that Flux v1 ignored the annotation that makes Flux v2 do so. It goes
// beside the old one, in whichever document sets that. It returns the edit of each such document, and has made
// those of all but the documents of converted releases.
func translateIgnore(c *conversion) map[*manifest.Node]func(*manifest.Draft) {
	byNode := map[*manifest.Node]*ignoreDocument{}
	var order []*ignoreDocument
	for _, o := range c.repo.Objects {
		r := c.index.byObject[o]
		if o.Origin.File == nil || (r != nil && !r.group.selected) || (r == nil && (!c.repo.WithinPaths(o) || !c.repo.MatchesSelect(o))) {
			continue
		}
		chain := ignoreChain(o)
		if len(chain) == 0 || !noteIgnored(c, o, r, chain) {
			continue
		}
		for i, s := range chain {
			if byNode[s.node] == nil {
				byNode[s.node], order = s, append(order, s)
			}
			for _, earlier := range chain[:i] {
				if earlier.mode != "" && earlier.mode != s.mode && !slices.Contains(byNode[s.node].undoes, earlier.mode) {
					byNode[s.node].undoes = append(byNode[s.node].undoes, earlier.mode)
				}
			}
		}
	}
	converted := map[*manifest.Node]bool{}
	for _, r := range c.releases {
		for _, s := range r.documents {
			converted[s.node] = true
		}
	}
	edits := map[*manifest.Node]func(*manifest.Draft){}
	for _, s := range order {
		edits[s.node] = s.edit
		switch {
		case converted[s.node]: // rewriteDocuments does it, as the document may get a copy.
			continue
		case s.body != nil:
			s.edit(c.editor.PatchDraft(s.body))
		default:
			s.edit(c.editor.Draft(s.file))
		}
		c.annotated = append(c.annotated, s.file.Path)
	}
	translateCommonIgnore(c)
	return edits
}

// ignoreChain returns the documents that set an object's annotation, if one of them turns it on.
func ignoreChain(o *inventory.Object) []*ignoreDocument {
	chain := []*ignoreDocument{ignoreIn(o.Origin.File, o.Origin.Node, nil)}
	if o.Built != nil {
		for _, step := range o.Built.Steps {
			if step.Patch != nil {
				chain = append(chain, ignoreIn(step.Patch.Body.File, step.Patch.Body.Node, step.Patch.Body))
			}
		}
	}
	for _, entry := range o.FluxPatch {
		chain = append(chain, ignoreIn(entry.File, entry.Node, nil))
	}
	chain = slices.DeleteFunc(chain, func(s *ignoreDocument) bool { return s == nil })
	if !slices.ContainsFunc(chain, func(s *ignoreDocument) bool { return s.mode != "" }) {
		return nil
	}
	return chain
}

// noteIgnored reports an ignored object, and whether it may be edited.
func noteIgnored(c *conversion, o *inventory.Object, r *release, chain []*ignoreDocument) bool {
	last := chain[len(chain)-1]
	form := edit.IgnoreForm[last.mode]
	file, line := last.file.Path, manifest.Line(last.node, "metadata", "annotations", last.key)
	if last.body != nil {
		line = last.body.Line(line)
	}
	editable := (r == nil || r.group.converts()) && !slices.ContainsFunc(chain, func(s *ignoreDocument) bool {
		return edit.IsEncrypted(s.file) || c.uneditable[s.file.Path] || c.repo.IsReadOnly(s.file.Path)
	})
	switch {
	case last.mode == "" || manifest.Str(o.Read(), "metadata", "annotations", form) != "":
	case !editable:
		c.findings = append(c.findings, ignoreLeft.At(file, line, "%s %s has %s: %s", o.ID.Kind, o.ID, last.key, last.mode))
	case r != nil && last.mode == edit.Ignored:
		r.noteAt(file, line, ignoredRelease, "it gets %s: disabled", form)
	default:
		c.findings = append(c.findings, IgnoreTranslated.At(file, line, "%s %s gets %s: disabled", o.ID.Kind, o.ID, form))
	}
	return editable
}

// wanted returns the annotations that the document must also set.
func (s *ignoreDocument) wanted() []manifest.Field {
	var all []manifest.Field
	if s.mode != "" {
		all = append(all, manifest.StringPair(edit.IgnoreForm[s.mode], "disabled"))
	}
	for _, mode := range s.undoes {
		all = append(all, manifest.StringPair(edit.IgnoreForm[mode], "enabled"))
	}
	return all
}

func (s *ignoreDocument) edit(d *manifest.Draft) {
	doc := d.Node(s.node)
	if !manifest.IsSeq(doc) {
		manifest.Unmerge(doc)
		annotate(manifest.Open(manifest.Open(doc, "metadata"), "annotations"), s.key, s.wanted())
		return
	}
	for i, op := range slices.Backward(doc.Content) {
		switch path := manifest.Str(op, "path"); path {
		case "/metadata/annotations":
			annotate(manifest.Open(op, "value"), s.key, s.wanted())
		case manifest.Pointer("metadata", "annotations", s.key):
			for _, f := range s.wanted() {
				add := operation{op: "add", path: manifest.Pointer("metadata", "annotations", f.Key.Value), value: f.Value}
				if !slices.ContainsFunc(doc.Content, func(n *manifest.Node) bool { return manifest.Str(n, "path") == add.path }) {
					doc.Content = slices.Insert(doc.Content, i+1, add.node())
				}
			}
		}
	}
}

// annotate adds annotations after the one with a key, unless they are set already.
func annotate(annotations *manifest.Node, after string, added []manifest.Field) {
	at := manifest.Index(annotations, after)
	for _, f := range added {
		if at >= 0 && manifest.Index(annotations, f.Key.Value) < 0 {
			manifest.Insert(annotations, at+1, f)
			annotations.Anchor = ""
			// fluxd made a string of it. The API server refuses anything else.
			old := annotations.Content[at*2+1]
			if manifest.IsScalar(old) && old.Alias == nil && old.Style == 0 && !strings.Contains(old.Value, "_") {
				manifest.Respell(old)
				manifest.Quote(old)
			}
		}
	}
}

func translateCommonIgnore(c *conversion) {
	selectsAll := len(c.repo.Config.Select) == 0 && c.repo.Only == nil
	for _, k := range c.repo.Graph.All {
		key := k.Key("commonAnnotations")
		annotations := manifest.Get(k.Node, key)
		mode := edit.IgnoreMode(annotations)
		form := edit.IgnoreForm[mode]
		if mode == "" || manifest.Get(annotations, form) != nil || c.uneditable[k.File.Path] {
			continue
		}
		within := subset.Where(c.releases, func(r *release) bool { return sees(k, r.Object) })
		if len(within) == 0 && (!selectsAll || !c.repo.Selects(k.File.Path)) {
			continue
		}
		line := manifest.Line(k.Node, key)
		for _, r := range within {
			if mode == edit.Ignored {
				r.noteAt(k.File.Path, line, ignoredRelease, "it gets %s: disabled", form)
			}
		}
		c.annotated = append(c.annotated, k.File.Path)
		own := manifest.Open(c.editor.Draft(k.File).Node(k.Node), key)
		for _, old := range edit.IgnoreKeys {
			annotate(own, old, []manifest.Field{manifest.StringPair(form, "disabled")})
		}
		c.findings = append(c.findings, IgnoreTranslated.At(k.File.Path, line, "commonAnnotations gets %s: disabled", form))
	}
}
