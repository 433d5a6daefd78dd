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
		ID: "release-not-built", Severity: report.Warning,
		Title:  "No overlay builds a legacy release",
		Why:    "Every overlay that includes it also deletes it, so it is left as it is.",
		Remedy: "Delete the document, and the patches that delete it.",
	})
)

// findUnbuilt adds the releases that kustomizations list and no build shows.
func (p *planner) findUnbuilt() {
	for _, o := range p.repo.Overlays {
		if !o.Failed {
			continue
		}
		for _, k := range o.Root.Reach() {
			for _, defined := range legacyResources(k) {
				object := &inventory.Object{ID: manifest.IDOf(defined.Node), Origin: defined, Overlay: o, Clusters: o.Clusters}
				r := &release{Object: object, unbuilt: true}
				r.addAt(o.Root.File.Path, 1, overlayUnknown, "the overlay does not build: %v", o.Err)
				p.addRelease(r)
			}
		}
	}
	built := map[*manifest.Node]bool{}
	for _, r := range p.releases {
		built[r.Origin.Node] = true
	}
	for _, k := range p.repo.Graph.All {
		for _, defined := range legacyResources(k) {
			if !built[defined.Node] {
				p.findings = append(p.findings, neverBuilt.At(defined.File.Path, defined.Node.Line, "%s is in no overlay", manifest.IDOf(defined.Node)))
			}
		}
		if k.Node == nil {
			p.blockBeside(k)
		}
	}
	p.blockUnseen()
}

// blockUnseen blocks the built releases that something unread may patch: an overlay in a folder that cannot be listed,
// or the patch file of a .flux.yaml that does not parse.
func (p *planner) blockUnseen() {
	unlisted := p.repo.Unlisted()
	for _, r := range p.releases {
		if r.Built == nil {
			continue
		}
		for _, err := range unlisted {
			r.addAt(err.Path, 0, overlayUnknown, "this folder may hold an overlay that includes it, and cannot be listed: %v", err.Err).Remedy =
				"Make the folder readable. If it holds no overlay, pass it to --exclude."
		}
		if f := p.repo.BrokenFluxConfig(r.Overlay.Root.Dir); f != nil {
			r.addAt(f.Path, f.Err.Line, overlayUnknown, "this file may name a patch to it, and does not parse: %s", f.Err.Problem).Remedy =
				"Correct the file, and convert again."
		}
	}
}

func legacyResources(k *overlay.Kustomization) []manifest.Object {
	var found []manifest.Object
	for _, in := range k.Inputs {
		if in.File != nil {
			found = append(found, slices.DeleteFunc(in.File.Objects(), func(o manifest.Object) bool { return !fluxapi.IsLegacy(manifest.IDOf(o.Node)) })...)
		}
	}
	return found
}

// blockBeside blocks what a kustomization that does not parse may include: all below it, and all that its text names.
// One with no text to go by may include any base.
func (p *planner) blockBeside(k *overlay.Kustomization) {
	for _, r := range p.releases {
		paths := []string{r.Origin.File.Path}
		if r.Built != nil {
			for l := r.Built.Layer; l != nil; l = l.Parent {
				paths = append(paths, l.File.Path)
			}
		}
		if (r.Built != nil && k.File.IsOpaque()) || slices.ContainsFunc(paths, func(name string) bool {
			return tree.Within(name, k.Dir) || strings.Contains(k.File.Text(), tree.Rel(k.Dir, path.Dir(name)))
		}) {
			r.addAt(k.File.Path, k.File.Err.Line, overlayUnknown, "this kustomization may include it, and does not parse: %s", k.File.Err.Problem)
		}
	}
}

// checkOverlay blocks a release whose overlay may not have built what it builds here.
func (r *release) checkOverlay() {
	if r.Built == nil {
		return
	}
	for l := r.Built.Layer; l != nil; l = l.Parent {
		for _, gap := range l.Gaps {
			if gap.Kind == overlay.Transformer {
				r.addAt(l.File.Path, gap.Line, overlayUnknown, "the transformer %s is a plugin, which was not run", gap.Name)
			}
		}
	}
	if own := manifest.IDOf(r.Origin.Node); r.Overlay.Unbuilt && own != r.ID {
		r.addAt(r.Overlay.Root.File.Path, 1, overlayUnknown, "this kustomization renames %s, but fluxd has no .flux.yaml for it and would apply the file as it stands", own).Remedy =
			"If the overlay is built before it is applied, list its cluster under `clusters:` in .migrate.yaml " +
				"and add the .flux.yaml. If not, delete the kustomization."
	}
}
