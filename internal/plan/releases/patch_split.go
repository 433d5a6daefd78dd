package releases

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var patchSplit = rules.Declare(rules.Rule{
	ID: "patch-split", Severity: report.Warning,
	Title: "A patch is now there twice",
	Why: "It also selects a legacy release that stays, or may select one in a remote base. The original no longer reaches " +
		"the converted releases.",
	Remedy: "Make any change to both. Once no legacy release is left in a remote base, delete the original.",
})

// copySuffix marks the file with a split patch's Flux v2 half.
const copySuffix = "-flux-v2"

// rewritePatch converts a patch's body and points its entries at the converted releases. Where the body must also go
// on serving something else, the converted releases get an entry of their own.
func (w *documentWriter) rewritePatch(s *sharedDocument, patches []*overlay.Patch, setsNothing bool, rewrite func(*manifest.Draft)) {
	body := patches[0].Body
	selections := make([]selection, len(patches))
	shared := false
	for i, patch := range patches {
		selections[i] = selectionOf(w.index, patch)
		shared = shared || (patch.Target != nil && selections[i].keepsOld())
	}
	// copied is the key and value that give an entry the converted patch, where the original must stay.
	var copied func(*overlay.Patch) manifest.Field
	switch neutral := setsNothing && isNeutral(body); {
	case !shared || s.defines() && s.uses[0].index == 0:
		d := w.editor.PatchDraft(body, objectsOf(s.releases())...)
		d.Later(s.node, func() { rewrite(d) })
	case neutral && w.ignoreEdits[s.node] != nil:
		w.ignoreEdits[s.node](w.editor.PatchDraft(body, objectsOf(s.releases())...))
	case !neutral:
		d := body.File.Edit()
		rewrite(d)
		result, problems := d.Result()
		if problems != nil || slices.ContainsFunc(patches, func(p *overlay.Patch) bool { return p.Target == nil }) {
			cannotSplit(patches[0], s.releases())
			return
		}
		copied = w.copyOf(s, body, result)
	}
	for i, patch := range patches {
		if patch.Target != nil && len(selections[i].converting) > 0 && !w.mergeBack(patch, selections[i], copied != nil, rewrite) {
			w.retarget(patch, selections[i], copied)
		}
	}
}

// mergeBack looks for the entry that an earlier run split from this one, and reports whether that serves these releases
// too. Once nothing else needs the original, only one of the two is kept.
func (w *documentWriter) mergeBack(patch *overlay.Patch, found selection, shared bool, rewrite func(*manifest.Draft)) bool {
	converted := manifest.Expand(patch.Target)
	selectConverted(w.target, converted, true)
	later := patch.Owner.Patches[slices.Index(patch.Owner.Patches, patch)+1:]
	followed := len(later) > 0 && later[0].Field == patch.Field && patch.Field != overlay.FieldTransformers
	if !followed || !manifest.Equal(later[0].Target, converted) {
		return false
	}
	second, scratch := later[0], patch.Body.File.Edit()
	rewrite(scratch)
	d := w.editor.Draft(patch.Entry.File, objectsOf(found.converting)...)
	if second.Body != patch.Body && !manifest.Equal(second.Body.Node, scratch.Node(patch.Body.Node)) {
		var names []string
		for _, o := range w.index.hits[second] {
			names = append(names, regexp.QuoteMeta(manifest.IDOf(o.Origin.Node).Name))
		}
		slices.Sort(names)
		if len(names) > 0 && manifest.Str(second.Target, "name") == "" {
			manifest.Set(d.Node(second.Target), "name", manifest.String(strings.Join(slices.Compact(names), "|")))
		}
		return false
	}
	if found.keepsOld() {
		return true
	}
	unneeded := patch.Entry.Node
	if !shared {
		unneeded = second.Entry.Node
		selectConverted(w.target, d.Node(patch.Target), true)
		if second.Body.Host.Node == nil && strings.Contains(path.Base(second.Body.Path()), copySuffix) && second.Body != patch.Body {
			w.mergedBack[second.Body]++
		}
	}
	list := d.Node(manifest.Get(patch.Owner.Node, patch.Owner.Key(patch.Field)))
	list.Content = slices.DeleteFunc(list.Content, func(n *manifest.Node) bool { return n == d.Node(unneeded) })
	return true
}

// copyOf returns how an entry names a patch's converted copy: inline if the original is, else in a file beside it, which
// is written when it is first named.
func (w *documentWriter) copyOf(s *sharedDocument, body *overlay.Body, converted *manifest.File) func(*overlay.Patch) manifest.Field {
	name := ""
	return func(patch *overlay.Patch) manifest.Field {
		if body.Host.Node != nil {
			w.reportSplit(s, "the converted releases get an entry of their own")
			return manifest.Pair("patch", manifest.Literal(strings.TrimSpace(converted.Text())+"\n"))
		}
		if ending := path.Ext(body.Path()); name == "" {
			name = w.editor.FreeName(strings.TrimSuffix(body.Path(), ending) + copySuffix + ending)
			w.editor.Add(converted.Renamed(name), objectsOf(s.releases())...)
			w.reportSplit(s, "the converted releases get its copy "+name)
		}
		return manifest.StringPair("path", tree.Rel(patch.Owner.Dir, name))
	}
}

func (w *documentWriter) reportSplit(s *sharedDocument, message string) {
	w.findings = append(w.findings, patchSplit.At(s.file.Path, s.line(s.node.Line), "%s", message))
}

// isNeutral reports whether a patch means the same to a release of either Flux.
func isNeutral(body *overlay.Body) bool {
	if body.IsJSON() {
		return !slices.ContainsFunc(body.Node.Content, func(op *manifest.Node) bool { return kindOfOperation(op) != neutralOp })
	}
	dialect := manifest.Respell(manifest.Copy(body.Node))
	isSetting := func(f manifest.Field) bool { return f.Key.Value != "values" }
	return len(dialect.Respelled)+len(dialect.Overridden) == 0 &&
		!slices.ContainsFunc(manifest.Fields(manifest.Get(body.Node, "spec")), isSetting)
}

func cannotSplit(patch *overlay.Patch, releases []*release) {
	for _, r := range releases {
		r.addAt(patch.Entry.File.Path, patch.Entry.Node.Line, unsupportedPatch,
			"this patch also changes something that stays, and cannot be split").Remedy =
			"Convert everything that it changes in one step, or move it to `patches` with a target that names this release."
	}
}
