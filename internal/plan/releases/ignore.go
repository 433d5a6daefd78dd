package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	ignoredRelease = rules.Declare(rules.Rule{
		ID: "ignored-release", Severity: report.Warning,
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
		ID: "ignore-not-translated", Severity: report.Warning,
		Title:  "An object that Flux v1 ignores could not be edited",
		Why:    "Flux v2 does not know fluxcd.io/ignore, and would apply or prune the object.",
		Remedy: "Before Flux v2 syncs it, add kustomize.toolkit.fluxcd.io/reconcile: disabled, or prune: disabled for sync_only.",
	})
)

// ignoreSite is a document that sets fluxcd.io/ignore.
type ignoreSite struct {
	file *manifest.File
	node *manifest.Node
	body *overlay.Body
	// key is the annotation as it spells it, and mode what it sets.
	key, mode string
	// undoes holds the modes of earlier documents that it overrides.
	undoes []string
}

// ignoreIn returns what a document says of fluxcd.io/ignore, or nil.
func ignoreIn(file *manifest.File, node *manifest.Node, body *overlay.Body) *ignoreSite {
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
			return &ignoreSite{file: file, node: node, body: body, key: key, mode: edit.IgnoreMode(annotations)}
		}
	}
	return nil
}

// translateIgnore gives each selected object that Flux v1 ignored the annotation that makes Flux v2 do so. It goes
// beside the old one, in whichever document sets that.
func (a *attempt) translateIgnore() {
	sites := map[*manifest.Node]*ignoreSite{}
	var order []*ignoreSite
	for _, o := range a.repo.Objects {
		r := a.byObject[o]
		if o.Origin.File == nil || (r != nil && !r.family.selected) || (r == nil && (!a.repo.WithinPaths(o) || !a.repo.MatchesSelect(o))) {
			continue
		}
		chain := ignoreChain(o)
		if len(chain) == 0 || !a.noteIgnored(o, r, chain) {
			continue
		}
		for i, s := range chain {
			if sites[s.node] == nil {
				sites[s.node], order = s, append(order, s)
			}
			for _, earlier := range chain[:i] {
				if earlier.mode != "" && earlier.mode != s.mode && !slices.Contains(sites[s.node].undoes, earlier.mode) {
					sites[s.node].undoes = append(sites[s.node].undoes, earlier.mode)
				}
			}
		}
	}
	converted := map[*manifest.Node]bool{}
	for _, r := range a.releases {
		for _, s := range r.stages {
			converted[s.node] = true
		}
	}
	for _, s := range order {
		switch a.annotations[s.node] = s.edit; {
		case converted[s.node]: // rewriteDocuments does it, as the document may get a copy.
			continue
		case s.body != nil:
			s.edit(a.editor.PatchDraft(s.body))
		default:
			s.edit(a.editor.Draft(s.file))
		}
		a.annotated = append(a.annotated, s.file.Path)
	}
	a.translateCommonIgnore()
}

// ignoreChain returns the documents that set an object's annotation, if one of them turns it on.
func ignoreChain(o *inventory.Object) []*ignoreSite {
	chain := []*ignoreSite{ignoreIn(o.Origin.File, o.Origin.Node, nil)}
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
	chain = slices.DeleteFunc(chain, func(s *ignoreSite) bool { return s == nil })
	if !slices.ContainsFunc(chain, func(s *ignoreSite) bool { return s.mode != "" }) {
		return nil
	}
	return chain
}

// noteIgnored reports an ignored object, and whether it may be edited.
func (a *attempt) noteIgnored(o *inventory.Object, r *release, chain []*ignoreSite) bool {
	last := chain[len(chain)-1]
	file, line := last.file.Path, manifest.Line(last.node, "metadata", "annotations", last.key)
	if last.body != nil {
		line = last.body.Line(line)
	}
	editable := (r == nil || r.family.converts()) && !slices.ContainsFunc(chain, func(s *ignoreSite) bool {
		return edit.IsEncrypted(s.file) || a.untouchable[s.file.Path] || a.repo.Tree.IsNested(s.file.Path)
	})
	switch {
	case last.mode == "" || manifest.Str(o.Read(), "metadata", "annotations", edit.IgnoreForm[last.mode]) != "":
	case !editable:
		a.findings = append(a.findings, ignoreLeft.At(file, line, "%s %s has %s: %s", o.ID.Kind, o.ID, last.key, last.mode))
	case r != nil && last.mode == edit.Ignored:
		a.note(r, r.findingAt(file, line, ignoredRelease, "it gets %s: disabled", edit.IgnoreForm[edit.Ignored]))
	default:
		a.findings = append(a.findings, IgnoreTranslated.At(file, line, "%s %s gets %s: disabled", o.ID.Kind, o.ID, edit.IgnoreForm[last.mode]))
	}
	return editable
}

// wanted returns the annotations that the document must also set.
func (s *ignoreSite) wanted() []manifest.Field {
	var all []manifest.Field
	if s.mode != "" {
		all = append(all, manifest.StringPair(edit.IgnoreForm[s.mode], "disabled"))
	}
	for _, mode := range s.undoes {
		all = append(all, manifest.StringPair(edit.IgnoreForm[mode], "enabled"))
	}
	return all
}

func (s *ignoreSite) edit(d *manifest.Draft) {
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
		case pointer("metadata", "annotations", s.key):
			for _, f := range s.wanted() {
				add := operation{op: "add", path: pointer("metadata", "annotations", f.Key.Value), value: f.Value}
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
			if old := annotations.Content[at*2+1]; manifest.IsScalar(old) && old.Alias == nil && old.Style == 0 && !strings.Contains(old.Value, "_") {
				manifest.Respell(old)
				manifest.Quote(old)
			}
		}
	}
}

func (a *attempt) translateCommonIgnore() {
	for _, k := range a.repo.Graph.All {
		key := k.Key("commonAnnotations")
		annotations := manifest.Get(k.Node, key)
		mode := edit.IgnoreMode(annotations)
		needed := slices.ContainsFunc(a.releases, func(r *release) bool { return mode != "" && sees(k, r.Object) })
		if mode == "" || manifest.Get(annotations, edit.IgnoreForm[mode]) != nil || a.untouchable[k.File.Path] ||
			(!needed && (!a.repo.Selects(k.File.Path) || len(a.repo.Config.Select) > 0 || a.repo.Only != nil)) {
			continue
		}
		for _, r := range a.releases {
			if mode == edit.Ignored && sees(k, r.Object) {
				a.note(r, r.findingAt(k.File.Path, manifest.Line(k.Node, key), ignoredRelease, "it gets %s: disabled", edit.IgnoreForm[edit.Ignored]))
			}
		}
		a.annotated = append(a.annotated, k.File.Path)
		own := manifest.Open(a.editor.Draft(k.File).Node(k.Node), key)
		for _, old := range edit.IgnoreKeys {
			annotate(own, old, []manifest.Field{manifest.StringPair(edit.IgnoreForm[mode], "disabled")})
		}
		a.findings = append(a.findings, IgnoreTranslated.At(k.File.Path, manifest.Line(k.Node, key), "commonAnnotations gets %s: disabled", edit.IgnoreForm[mode]))
	}
}
