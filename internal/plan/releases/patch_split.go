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
func (a *attempt) rewritePatch(s *site, patches []*overlay.Patch, setsNothing bool, rewrite func(*manifest.Draft)) {
	body := patches[0].Body
	reaches := make([]reach, len(patches))
	shared := false
	for i, patch := range patches {
		reaches[i] = a.reachOf(patch)
		shared = shared || (patch.Target != nil && reaches[i].keepsOld())
	}
	// copied is the key and value that give an entry the converted patch, where the original must stay.
	var copied func(*overlay.Patch) manifest.Field
	switch neutral := setsNothing && isNeutral(body); {
	case !shared || s.defines() && s.uses[0].stage == 0:
		d := a.editor.PatchDraft(body, objectsOf(s.releases())...)
		d.Later(s.node, func() { rewrite(d) })
	case neutral && a.annotations[s.node] != nil:
		a.annotations[s.node](a.editor.PatchDraft(body, objectsOf(s.releases())...))
	case !neutral:
		d := body.File.Edit()
		rewrite(d)
		result, problems := d.Result()
		if problems != nil || slices.ContainsFunc(patches, func(p *overlay.Patch) bool { return p.Target == nil }) {
			a.cannotSplit(patches[0], s.releases())
			return
		}
		copied = a.copyOf(s, body, result)
	}
	for i, patch := range patches {
		if patch.Target != nil && len(reaches[i].converting) > 0 && !a.rejoin(patch, reaches[i], copied != nil, rewrite) {
			a.retarget(patch, reaches[i], copied)
		}
	}
}

// rejoin looks for the entry that an earlier step split from this one, and reports whether that serves these releases
// too. Once nothing else needs the original, only one of the two is kept.
func (a *attempt) rejoin(patch *overlay.Patch, found reach, shared bool, rewrite func(*manifest.Draft)) bool {
	aimed := manifest.Expand(patch.Target)
	a.aim(aimed, true)
	later := patch.Owner.Patches[slices.Index(patch.Owner.Patches, patch)+1:]
	if len(later) == 0 || later[0].Field != patch.Field || patch.Field == overlay.FieldTransformers || !manifest.Equal(later[0].Target, aimed) {
		return false
	}
	twin, scratch := later[0], patch.Body.File.Edit()
	rewrite(scratch)
	d := a.editor.Draft(patch.Entry.File, objectsOf(found.converting)...)
	if twin.Body != patch.Body && !manifest.Equal(twin.Body.Node, scratch.Node(patch.Body.Node)) {
		var names []string
		for _, o := range a.hits[twin] {
			names = append(names, regexp.QuoteMeta(manifest.IDOf(o.Origin.Node).Name))
		}
		if slices.Sort(names); len(names) > 0 && manifest.Str(twin.Target, "name") == "" {
			manifest.Set(d.Node(twin.Target), "name", manifest.String(strings.Join(slices.Compact(names), "|")))
		}
		return false
	}
	if found.keepsOld() {
		return true
	}
	spare := patch.Entry.Node
	if !shared {
		spare = twin.Entry.Node
		a.aim(d.Node(patch.Target), true)
		if name := twin.Body.Path(); twin.Body.Host.Node == nil && strings.Contains(path.Base(name), copySuffix) && twin.Body != patch.Body {
			a.rejoined[twin.Body] = append(a.rejoined[twin.Body], twin)
		}
	}
	list := d.Node(manifest.Get(patch.Owner.Node, patch.Owner.Key(patch.Field)))
	list.Content = slices.DeleteFunc(list.Content, func(n *manifest.Node) bool { return n == d.Node(spare) })
	return true
}

// copyOf returns how an entry names a patch's converted copy: inline if the original is, else in a file beside it, which
// is written when it is first named.
func (a *attempt) copyOf(s *site, body *overlay.Body, converted *manifest.File) func(*overlay.Patch) manifest.Field {
	name := ""
	return func(patch *overlay.Patch) manifest.Field {
		if body.Host.Node != nil {
			a.noteSplit(s, "the converted releases get an entry of their own")
			return manifest.Pair("patch", manifest.Literal(strings.TrimSpace(converted.Text())+"\n"))
		}
		if ending := path.Ext(body.Path()); name == "" {
			name = a.editor.FreeName(strings.TrimSuffix(body.Path(), ending) + copySuffix + ending)
			a.editor.Add(converted.Renamed(name), objectsOf(s.releases())...)
			a.noteSplit(s, "the converted releases get its copy "+name)
		}
		return manifest.StringPair("path", tree.Rel(patch.Owner.Dir, name))
	}
}

func (a *attempt) noteSplit(s *site, message string) {
	a.findings = append(a.findings, patchSplit.At(s.file.Path, s.line(s.node.Line), "%s", message))
}

// isNeutral reports whether a patch means the same to a release of either Flux.
func isNeutral(body *overlay.Body) bool {
	if body.IsJSON() {
		return !slices.ContainsFunc(body.Node.Content, func(op *manifest.Node) bool { return kindOf(op) != neutralOp })
	}
	dialect := manifest.Respell(manifest.Copy(body.Node))
	return len(dialect.Respelled)+len(dialect.Overridden) == 0 &&
		!slices.ContainsFunc(manifest.Fields(manifest.Get(body.Node, "spec")), func(f manifest.Field) bool { return f.Key.Value != "values" })
}

func (a *attempt) cannotSplit(patch *overlay.Patch, releases []*release) {
	for _, r := range releases {
		r.addAt(patch.Entry.File.Path, patch.Entry.Node.Line, unsupportedPatch, "this patch also changes something that stays, and cannot be split").Remedy =
			"Convert everything that it changes in one step, or move it to `patches` with a target that names this release."
	}
}
