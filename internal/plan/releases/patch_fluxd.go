package releases

import (
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	fluxPatchKept = rules.Declare(rules.Rule{
		ID: "flux-patch-kept", Severity: report.Note,
		Title:  "A release's entry in fluxd's patch file is now part of the overlay",
		Why:    "It holds the tags that are really deployed, and Flux v2 does not read .flux.yaml.",
		Remedy: "Nothing. Keep the patch, or move its values into the base.",
	})
	// FluxPatchNotApplied no longer holds once a later stage has put the file in force.
	FluxPatchNotApplied = rules.Declare(rules.Rule{
		ID: "flux-patch-not-applied", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "fluxd's patch file also changes objects that are no releases",
		Why:    "Flux v2 does not read .flux.yaml, so these objects would go back to the images and annotations of their bases.",
		Remedy: "Convert with --sync, which has the overlay apply these entries too.",
	})
)

// fluxPatchEntry is a release's entry in fluxd's patch file, and how to convert it.
type fluxPatchEntry struct {
	*sharedDocument
	rewrite func(*manifest.Draft)
}

// checkFluxPatches reports the entries that will not be in force.
func checkFluxPatches(x *index) {
	matched := map[*manifest.Node]bool{}
	inUse := map[*manifest.File]bool{}
	for _, o := range x.repo.Overlays {
		if o.FluxPatch == nil || o.Failed {
			continue
		}
		inUse[o.FluxPatch] = true
		for _, object := range o.Objects {
			for _, entry := range object.FluxPatch {
				matched[entry.Node] = true
			}
			if r, err := x.byObject[object], o.FluxPatch.Err; r != nil && err != nil {
				r.addAt(o.FluxPatch.Path, err.Line, overlayUnknown, "fluxd's patch file does not parse: %s", err.Problem)
			}
		}
	}
	for _, f := range x.repo.Files {
		if !inUse[f] && (x.repo.Graph.Lists(f.Path) || !x.repo.IsFluxPatch(f)) {
			continue
		}
		for _, entry := range f.Objects() {
			switch id := manifest.IDOf(entry.Node); {
			case fluxapi.IsLegacy(id) && !matched[entry.Node]:
				x.report(UnmatchedPatch.At(f.Path, entry.Node.Line, "no overlay builds %s", id))
			case fluxapi.IsLegacyGroup(id.Group()) && !matched[entry.Node]:
				x.report(UnmatchedPatch.At(f.Path, entry.Node.Line, "no overlay builds a %q named %s", id.Kind, id))
			case !fluxapi.IsLegacy(id) && !fluxapi.IsRelease(id) && matched[entry.Node] && !x.repo.Graph.Lists(f.Path):
				x.report(FluxPatchNotApplied.At(f.Path, entry.Node.Line, "it patches %s %s", id.Kind, id))
			}
		}
	}
}

// keepFluxPatches has each overlay apply its releases' entries of fluxd's patch file. A file that holds nothing else is
// listed as it is. Otherwise those entries move to a file of their own, and fluxd keeps the rest.
func keepFluxPatches(c *conversion, all []fluxPatchEntry) {
	byOverlay := map[*inventory.Overlay][]fluxPatchEntry{}
	for _, entry := range all {
		for _, r := range entry.releases() {
			byOverlay[r.Overlay] = append(byOverlay[r.Overlay], entry)
		}
	}
	for _, o := range c.repo.Overlays {
		entries := byOverlay[o]
		if len(entries) == 0 {
			continue
		}
		var releases []*release
		for _, entry := range entries {
			releases = append(releases, entry.releases()...)
		}
		from := o.FluxPatch
		moved := path.Join(o.Root.Dir, "flux-patch-releases.yaml")
		to := c.repo.Tree.Parse(moved)
		allOwn := len(entries) == len(from.Objects()) && len(entries) == len(releases) && tree.Within(from.Path, o.Root.Dir)
		if to == nil && allOwn && !stillAutomated(c.index, o) {
			d := c.editor.Draft(from, objectsOf(releases)...)
			for _, entry := range entries {
				entry.rewrite(d)
			}
			c.editor.ListFluxPatch(c.repo, o.Root, from, objectsOf(releases)...)
			noteKept(entries, "its entry stays here, and the kustomization lists this file")
			continue
		}
		if to == nil || !slices.Contains(o.Root.Files(), moved) {
			to = c.editor.Create(moved, from)
			c.editor.ListFluxPatch(c.repo, o.Root, to, objectsOf(releases)...)
		}
		moveEntries(c, from, to, entries, releases)
		noteKept(entries, "its entry moves to "+to.Path+", which the kustomization lists")
	}
}

func noteKept(entries []fluxPatchEntry, message string) {
	for _, entry := range entries {
		for _, r := range entry.releases() {
			r.noteAt(entry.file.Path, entry.node.Line, fluxPatchKept, "%s", message)
		}
	}
}

// stillAutomated reports whether fluxd, if it goes on running, may update something in an overlay. It then writes its
// patch file anew, as the difference from the build, and would drop every entry that the build has come to apply.
func stillAutomated(x *index, o *inventory.Overlay) bool {
	return slices.ContainsFunc(o.Objects, func(object *inventory.Object) bool {
		isOn := func(key string) bool { return manifest.Str(object.Read(), "metadata", "annotations", key) == "true" }
		return !x.converts(object) && (isOn("fluxcd.io/automated") || isOn("flux.weave.works/automated"))
	})
}

func moveEntries(c *conversion, from, to *manifest.File, entries []fluxPatchEntry, releases []*release) {
	scratch, reason := from.Edit(), "Moved to "+tree.Rel(path.Dir(from.Path), to.Path)+", which Kustomize applies:"
	source, destination := c.editor.Draft(from, objectsOf(releases)...), c.editor.Draft(to, objectsOf(releases)...)
	objects := map[*manifest.Node]manifest.Object{}
	for _, object := range from.Objects() {
		objects[object.Node] = object
	}
	for _, entry := range entries {
		entry.rewrite(scratch)
		destination.Append(manifest.Expand(scratch.Node(entry.node)))
		source.Retire(objects[entry.node], reason)
	}
}
