package releases

import (
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	overlayUnknown = rules.Declare(rules.Rule{
		ID: "overlay-unknown", Severity: report.Blocker,
		Title:  "What an overlay makes of a release is not known",
		Why:    "The overlay may change the release's name or namespace, and a wrong name installs over the live objects.",
		Remedy: "Make the overlay build with Kustomize 5 and no plugins. If no cluster uses it, pass its folder to --exclude.",
	})
	neverBuilt = rules.Declare(rules.Rule{
		ID: "release-not-built", Severity: report.Warning, Scope: report.ScopeRepository, First: true,
		Title:  "No overlay builds a legacy release",
		Why:    "Every overlay that includes it also deletes it, so it is left as it is.",
		Remedy: "Delete the document, and the patches that delete it.",
	})
)

// findUnbuilt adds the releases that kustomizations list and no build shows.
func findUnbuilt(x *index) {
	for _, o := range x.repo.Overlays {
		if !o.Failed {
			continue
		}
		for _, k := range o.Root.Reach() {
			for _, defined := range legacyResources(k) {
				object := &inventory.Object{ID: manifest.IDOf(defined.Node), Origin: defined, Overlay: o, Clusters: o.Clusters}
				r := &release{Object: object, unbuilt: true}
				r.addAt(o.Root.File.Path, 1, overlayUnknown, "the overlay does not build: %v", o.Err)
				x.add(r)
			}
		}
	}
	built := byDefinition(x.all)
	for _, k := range x.repo.Graph.All {
		for _, defined := range legacyResources(k) {
			if built[defined.Node] == nil {
				x.report(neverBuilt.At(defined.File.Path, defined.Node.Line, "%s is in no overlay", manifest.IDOf(defined.Node)))
			}
		}
		if k.Node == nil {
			blockBeside(x, k)
		}
	}
	blockUnseen(x)
}

// blockUnseen blocks the built releases that something unread may patch: an overlay in a folder that cannot be listed,
// or the patch file of a .flux.yaml that does not parse.
func blockUnseen(x *index) {
	folders := x.repo.Unlisted()
	for _, r := range x.all {
		if r.Built == nil {
			continue
		}
		for _, err := range folders {
			r.addAt(err.Path, 0, overlayUnknown,
				"this folder may hold an overlay that includes it, and cannot be listed: %v", err.Err).Remedy =
				"Make the folder readable. If it holds no overlay, pass it to --exclude."
		}
		if f := x.repo.BrokenFluxConfig(r.Overlay.Root.Dir); f != nil {
			r.addAt(f.Path, f.Err.Line, overlayUnknown, "this file may name a patch to it, and does not parse: %s", f.Err.Problem).Remedy =
				"Correct the file, and convert again."
		}
	}
}

// legacyResources returns the legacy releases in the files that a kustomization lists.
func legacyResources(k *overlay.Kustomization) (found []manifest.Object) {
	isOther := func(o manifest.Object) bool { return !fluxapi.IsLegacy(manifest.IDOf(o.Node)) }
	for _, in := range k.Inputs {
		if in.File != nil {
			found = append(found, slices.DeleteFunc(in.File.Objects(), isOther)...)
		}
	}
	return found
}

// blockBeside blocks what a kustomization that does not parse may include: all below it, and all that its text names.
// One with no text to go by may include any base.
func blockBeside(x *index, k *overlay.Kustomization) {
	for _, r := range x.all {
		paths := []string{r.Origin.File.Path}
		for _, l := range layersOf(r.Object) {
			paths = append(paths, l.File.Path)
		}
		if f := k.File; (r.Built != nil && f.IsOpaque()) || slices.ContainsFunc(paths, func(name string) bool {
			return tree.Within(name, k.Dir) || strings.Contains(f.Text(), tree.Rel(k.Dir, path.Dir(name)))
		}) {
			r.addAt(f.Path, f.Err.Line, overlayUnknown, "this kustomization may include it, and does not parse: %s", f.Err.Problem)
		}
	}
}

// checkOverlay blocks a release whose overlay may not have built what it builds here.
func checkOverlay(r *release) {
	if r.Built == nil {
		return
	}
	for _, l := range layersOf(r.Object) {
		for _, gap := range l.Gaps {
			if gap.Kind == overlay.Transformer {
				r.addAt(l.File.Path, gap.Line, overlayUnknown, "the transformer %s is a plugin, which was not run", gap.Name)
			}
		}
	}
	if own := manifest.IDOf(r.Origin.Node); r.Overlay.Unbuilt && own != r.ID {
		r.addAt(r.Overlay.Root.File.Path, 1, overlayUnknown,
			"this kustomization renames %s, but fluxd has no .flux.yaml for it and would apply the file as it stands", own).Remedy =
			"If the overlay is built before it is applied, list its cluster under `clusters:` in .migrate.yaml " +
				"and add the .flux.yaml. If not, delete the kustomization."
	}
}
