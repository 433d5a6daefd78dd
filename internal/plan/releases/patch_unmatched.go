package releases

import (
	"cmp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	// UnmatchedPatch gives way to a blocker if the patch is for a converted release.
	UnmatchedPatch = rules.Declare(rules.Rule{
		ID: "patch-matches-nothing", Severity: report.Warning, Scope: report.ScopeRepository, First: true,
		Title:  "A patch for a release matches nothing",
		Why:    "Its settings are not in force. It is left as it is, so they do not come into force either.",
		Remedy: "Delete the patch, or correct its target and convert again.",
	})
	remotePatch = rules.Declare(rules.Rule{
		ID: "patch-for-remote-base", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "A patch is for a release that this repository does not define",
		Why:    "The release is in a remote or missing base, so it and this patch stay with the Helm Operator.",
		Remedy: "Copy the base into this repository, and convert again.",
	})
)

// concernsLegacy reports whether a patch is meant for a legacy release.
func concernsLegacy(patch *overlay.Patch) bool {
	if patch.Target == nil {
		return fluxapi.IsLegacyGroup(manifest.IDOf(patch.Body.Node).Group())
	}
	return namesLegacy(patch.Target)
}

// namesLegacy reports whether a selector names a legacy group, or a release's kind and no group.
func namesLegacy(selector *manifest.Node) bool {
	group := manifest.Str(selector, "group")
	if group == "" {
		return strings.HasSuffix(manifest.Str(selector, "kind"), fluxapi.HelmRelease)
	}
	return slices.ContainsFunc(fluxapi.LegacyAPIs, func(api fluxapi.LegacyAPI) bool { return overlay.Matches(group, api.Group) })
}

// checkUnmatched accounts for each patch that hit nothing in some build.
func checkUnmatched(x *index, byDocument map[*manifest.Node]*release) {
	reported := map[*overlay.Patch]bool{}
	for _, o := range x.repo.Overlays {
		var built map[definitionInLayer]bool
		for _, step := range o.Unmatched {
			patch := step.Patch
			if !concernsLegacy(patch) && !patch.Body.Deletes() {
				continue
			}
			if built == nil {
				built = builtDefinitions(o)
			}
			if explainUnmatched(x, o, step, built, byDocument) || len(x.hits[patch]) > 0 || reported[patch] || !concernsLegacy(patch) {
				continue
			}
			reported[patch] = true
			rule := UnmatchedPatch
			if step.Layer.Scope().HasGap(overlay.Remote, overlay.Missing, overlay.Generator) {
				rule = remotePatch
			}
			file, line, what := patch.Entry.File.Path, patch.Entry.Node.Line, "its target"
			if patch.Target == nil {
				file, line, what = patch.Body.Path(), patch.Body.Line(patch.Body.Node.Line), manifest.IDOf(patch.Body.Node).String()
			}
			x.report(rule.At(file, line, "no release in %s matches %s", patch.Owner.Dir, what))
		}
	}
}

type definitionInLayer struct {
	node  *manifest.Node
	layer *overlay.Layer
}

func builtDefinitions(o *inventory.Overlay) map[definitionInLayer]bool {
	all := map[definitionInLayer]bool{}
	for _, object := range o.Objects {
		all[definitionInLayer{object.Origin.Node, object.Built.Layer}] = true
	}
	return all
}

// explainUnmatched looks for the release that a patch was meant for, and reports whether it found one. A build cannot
// show a release that was deleted.
func explainUnmatched(x *index, o *inventory.Overlay, step overlay.Step, built map[definitionInLayer]bool,
	byDocument map[*manifest.Node]*release) bool {
	patch, explained := step.Patch, false
	file, line := patch.Body.Path(), patch.Body.Line(patch.Body.Node.Line)
	for _, l := range o.Layers {
		if l.Loaded > step.Order || !l.Within(step.Layer.Scope()) {
			continue
		}
		for _, defined := range legacyResources(l.Kustomization) {
			ids := []manifest.ID{manifest.IDOf(defined.Node)}
			for _, rename := range l.Renames() {
				if rename.Order < step.Order {
					ids = append(ids, rename.Apply(ids[len(ids)-1]))
				}
			}
			r, deleted := byDocument[defined.Node], !built[definitionInLayer{defined.Node, l}]
			switch {
			case deleted && slices.ContainsFunc(ids, func(id manifest.ID) bool { return patchFits(patch, id) }):
				explained = true
				if r != nil && patch.Body.Deletes() {
					addRemoval(x, patch, r)
				} else if r != nil && len(x.hits[patch]) == 0 {
					r.addAt(file, line, unsupportedPatch, "this patch changes the release only where another deletes it").Remedy =
						"Delete the patch, and convert again."
				}
			case !deleted && r != nil && patch.Target == nil && o.Err != nil &&
				slices.ContainsFunc(ids, func(id manifest.ID) bool { return id.Name == manifest.IDOf(patch.Body.Node).Name }):
				explained = true
				r.addAt(file, line, overlayUnknown,
					"this patch has its name but another namespace or apiVersion; an older Kustomize may have applied it").Remedy =
					"Give the patch the release's apiVersion and namespace, or delete it."
			}
		}
	}
	if user := byDocument[patch.Body.Node]; !explained && user != nil && patch.Target == nil {
		user.addAt(file, line, overlayUnknown,
			"%s also uses this patch, for a release that this repository does not define", o.Root.Dir).Remedy =
			"Give that overlay a copy of the patch, and convert again."
	}
	return explained
}

func patchFits(patch *overlay.Patch, id manifest.ID) bool {
	namespace := cmp.Or(id.Namespace, "default")
	if patch.Target == nil {
		return patch.Selects(id) && cmp.Or(manifest.IDOf(patch.Body.Node).Namespace, "default") == namespace
	}
	return patch.Selects(id) && overlay.Matches(manifest.Str(patch.Target, "namespace"), namespace)
}

// addRemoval records that a patch deletes a release. All that one document deletes by name convert together.
func addRemoval(x *index, patch *overlay.Patch, r *release) {
	for other, removed := range x.removals {
		if patch.Target == nil && other.Body == patch.Body {
			joinGroups(removed[0].group, r.group)
		}
	}
	x.removals[patch] = append(x.removals[patch], r)
}
