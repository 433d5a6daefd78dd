package inventory

import (
	"cmp"
	"regexp"
	"slices"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	remoteBase = rules.Declare(rules.Rule{
		ID: "remote-base", Severity: report.Warning, Scope: report.ScopeRepository,
		Title: "A kustomization uses a remote resource",
		Why:   "It was not downloaded. Any legacy release in it stays with the Helm Operator, and so do the patches to it.",
		Remedy: "If it holds legacy releases, convert its repository, or copy it into this one and convert again. " +
			"If it holds none, list it under `remoteBasesWithoutReleases:` in .migrate.yaml.",

		Question: "Do the remote bases hold legacy releases?",
		Answer:   "No, if they only install Flux or an add-on. If one does, convert its repository too.",
		Settle:   "remoteBasesWithoutReleases: [\"URL\"]",
	})
	missingFile = rules.Declare(rules.Rule{
		ID: "missing-file", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsSync, Unit: "file",
		Title:  "A kustomization names a file that is not in the repository",
		Why:    "The overlay was built without it. Flux v2 fails on it, and applies nothing from that overlay.",
		Remedy: "Add the file or remove the line. If it lies above the folder that was read, pass --root.",
	})
	generatorPlugin = rules.Declare(rules.Rule{
		ID: "kustomize-generator", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsSync, Unit: "file",
		Title:  "A kustomization uses a generator plugin or a Helm chart",
		Why:    "It was not run, so any release that it makes is not converted. Flux v2 runs neither.",
		Remedy: "Commit what it generates. For SOPS, use the decryption of Flux v2's Kustomization.",
	})
	overlayFails = rules.Declare(rules.Rule{
		ID: "overlay-does-not-build", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsSync, Unit: "file",
		Title:  "An overlay does not build with today's Kustomize",
		Why:    "Flux v2 embeds a far newer Kustomize than Flux v1, and applies nothing from an overlay that fails.",
		Remedy: "Run `kustomize build` on the folder with Kustomize 5, and correct what it reports.",
	})
)

// IsBuildFailure reports whether a finding says that an overlay does not build.
func IsBuildFailure(f report.Finding) bool { return overlayFails.Raised(f) }

// overlay returns the overlay of a kustomization, and builds it if it is new.
func (r *Repository) overlay(k *overlay.Kustomization) *Overlay {
	if i := slices.IndexFunc(r.Overlays, func(o *Overlay) bool { return o.Root == k }); i >= 0 {
		return r.Overlays[i]
	}
	r.Overlays = append(r.Overlays, r.build(k))
	return r.Overlays[len(r.Overlays)-1]
}

func (r *Repository) build(k *overlay.Kustomization) *Overlay {
	o := &Overlay{Build: r.Graph.Build(k)}
	for _, built := range o.Build.Objects {
		o.Objects = append(o.Objects, &Object{ID: manifest.IDOf(built.Node), Origin: built.Origin, Overlay: o, Built: built})
	}
	o.setFluxPatch(r.patchFileFor(k))
	return o
}

// setFluxPatch matches entries as fluxd does: by namespace, kind and name, with no regard to the API group.
func (o *Overlay) setFluxPatch(f *manifest.File) {
	if f == nil {
		return
	}
	o.FluxPatch = f
	key := func(id manifest.ID) manifest.ID {
		return manifest.ID{Kind: id.Kind, Namespace: cmp.Or(id.Namespace, "default"), Name: id.Name}
	}
	built := map[manifest.ID]bool{}
	for _, object := range o.Objects {
		built[key(object.ID)] = true
	}
	// unclaimed holds the entries that name no object, by kind and name.
	entries, unclaimed := map[manifest.ID][]manifest.Object{}, map[manifest.ID][]manifest.Object{}
	for _, entry := range f.Objects() {
		id := key(manifest.IDOf(entry.Node))
		entries[id] = append(entries[id], entry)
		if name := (manifest.ID{Kind: id.Kind, Name: id.Name}); !built[id] {
			unclaimed[name] = append(unclaimed[name], entry)
		}
	}
	for _, object := range o.Objects {
		object.FluxPatch = entries[key(object.ID)]
		if object.ID.Namespace == "" && object.FluxPatch == nil { // fluxd wrote its own default namespace into the entry.
			object.FluxPatch = unclaimed[manifest.ID{Kind: object.ID.Kind, Name: object.ID.Name}]
		}
	}
}

// HasReleases reports whether the overlay builds a release of either Flux.
func (o *Overlay) HasReleases() bool { return slices.ContainsFunc(o.Objects, (*Object).IsRelease) }

var onlyGitRef = regexp.MustCompile(`(://[^?]*)\?ref=([\w./-]+)$`)

// GapName names a gap in a message. Reports hide the query of a URL, so the ref of a remote base is given in words.
func GapName(gap overlay.Gap) string {
	return rules.RedactURL(onlyGitRef.ReplaceAllString(gap.Name, "$1 at $2"))
}

func (r *Repository) checkOverlay(o *Overlay) {
	if o.Err != nil {
		r.Findings = append(r.Findings, overlayFails.At(o.Root.File.Path, 1, "%v", o.Err))
	}
	for _, k := range o.Root.Reach() {
		r.checkBarePatches(k)
		for _, gap := range k.Gaps {
			switch name := GapName(gap); gap.Kind {
			case overlay.Remote:
				if r.MayHoldReleases(gap) {
					r.Findings = append(r.Findings, remoteBase.At(k.File.Path, gap.Line, "%s was not read", name))
				}
			case overlay.Missing:
				r.Findings = append(r.Findings, missingFile.At(k.File.Path, gap.Line, "%s is missing", name))
			case overlay.Generator:
				r.Findings = append(r.Findings, generatorPlugin.At(k.File.Path, gap.Line, "%s was not run", name))
			case overlay.Transformer: // It blocks the releases that it reaches.
			}
		}
	}
}
