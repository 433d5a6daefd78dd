package edit

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// The stages raise these as they keep up the objects that an earlier run has generated.
var (
	GeneratedUpdated = rules.Declare(rules.Rule{
		ID: "generated-object-updated", Severity: report.Note, Scope: report.ScopeRepository,
		Title:  "What an earlier run generated is brought up to date",
		Why:    "The configuration or the repository has changed since. Edits by hand are kept.",
		Remedy: "Review the diff. No Kustomization applies a file in flux-sync/, so apply that again yourself.",
	})
	GeneratedRemoved = rules.Declare(rules.Rule{
		ID: "generated-object-removed", Severity: report.Note, Scope: report.ScopeRepository,
		Title:  "An object that an earlier run generated is no longer needed",
		Why:    "Nothing in the repository or its configuration calls for it, and nobody has edited it.",
		Remedy: "If another repository uses it, restore it and give it a label. Where nothing prunes, delete it from the cluster too.",
	})
	GeneratedKept = rules.Declare(rules.Rule{
		ID: "generated-object-kept", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "A generated object is out of date, and is not changed",
		Why:    "An edit by hand is never overwritten.",
		Remedy: "Bring it in line by hand, or delete the object and convert again.",
	})
)

// KeepsUp reports whether a finding says that a generated object has changed or gone on purpose.
func KeepsUp(f report.Finding) bool { return GeneratedUpdated.Raised(f) || GeneratedRemoved.Raised(f) }

// About returns a finding about an object. The message follows its kind and name.
func About(rule *rules.Rule, o manifest.Object, format string, args ...any) report.Finding {
	id := manifest.IDOf(o.Node)
	f := rule.At(o.File.Path, o.Node.Line, format, args...)
	f.Message = id.Kind + " " + id.String() + " " + f.Message
	return f
}

// Refresh brings an object with a record in line with the spec that would be generated now. It leaves the named fields,
// and each that was edited by hand.
func (e *Editor) Refresh(repo *inventory.Repository, o manifest.Object, spec *manifest.Node, left ...string) (found []report.Finding) {
	own, id := e.Draft(o.File).Node(o.Node), manifest.IDOf(o.Node)
	updated, disputed := refresh(own, spec, left)
	// With no target named, the earlier run's may only have been left out.
	if target, _ := fluxapi.ParseTarget(repo.Config.FluxVersion); repo.Config.FluxVersion != "" && !target.Serves(id) {
		manifest.Set(own, "apiVersion", manifest.String(target.APIVersion(id.Kind)))
		updated = append(updated, "apiVersion")
	}
	if len(updated) > 0 {
		found = append(found, About(GeneratedUpdated, o, "changes in %s", rules.List(updated)))
	}
	if len(disputed) > 0 {
		const text = "was edited by hand in %s, whose settings have changed too"
		found = append(found, About(GeneratedKept, o, text, rules.List(disputed)))
	}
	return found
}

// MayKeepUp reports whether a run may change a generated object. One that is for only some releases changes none.
func MayKeepUp(repo *inventory.Repository, o *inventory.Object) bool {
	f := o.Origin.File
	if f == nil || repo.Stream || len(repo.Config.Select) > 0 || repo.Only != nil {
		return false
	}
	inExcluded := o.Built != nil && repo.Excludes(o.Built.Layer.File.Path)
	return repo.WithinPaths(o) && !IsEncrypted(f) && !repo.IsReadOnly(f.Path) && !inExcluded
}

// RemoveOrphans removes each generated document of which no build is needed, and each file that is then empty. One that
// was edited or is patched stays, with a finding.
func (e *Editor) RemoveOrphans(
	repo *inventory.Repository, generated []*inventory.Object, needed func(*inventory.Object) bool, edited func(*manifest.Node) bool,
) (found []report.Finding) {
	stays, patched := map[*manifest.Node]bool{}, map[*manifest.Node]bool{}
	for _, o := range generated {
		isPatched := o.Built != nil && slices.ContainsFunc(o.Built.Steps, func(s overlay.Step) bool { return s.Patch != nil })
		stays[o.Origin.Node] = stays[o.Origin.Node] || !MayKeepUp(repo, o) || needed(o)
		patched[o.Origin.Node] = patched[o.Origin.Node] || isPatched
	}
	removed := map[*manifest.File]int{}
	for _, o := range generated {
		doc := o.Origin
		switch {
		case stays[doc.Node]:
		case patched[doc.Node] || edited(doc.Node):
			found = append(found, About(GeneratedKept, doc, "is no longer needed, but was edited by hand"))
		default:
			found = append(found, About(GeneratedRemoved, doc, "is removed"))
			e.Draft(doc.File).Remove(doc)
			if removed[doc.File]++; removed[doc.File] == len(doc.File.Objects()) {
				e.Delete(doc.File.Path)
				e.Unlist(repo.Graph, doc.File.Path)
			}
		}
		stays[doc.Node] = true // Its other builds are dealt with.
	}
	return found
}
