package releases

import (
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	heritageKept = rules.Declare(rules.Rule{
		ID: "heritage-kept", Severity: report.Note,
		Title:  "A post-renderer keeps the word Tiller",
		Why:    "The chart puts .Release.Service in a field that cannot change, and Flux v2 would render it as Helm.",
		Remedy: "Remove a patch when the chart drops its field. Until then it must stay.",
	})
	heritageUnknown = rules.Declare(rules.Rule{
		ID: "heritage-not-checked", Severity: report.Warning,
		Title:  "--keep-heritage could not render a release",
		Why:    "It gets no post-renderer. If its chart puts .Release.Service in an immutable field, the first upgrade fails.",
		Remedy: "Make the chart available with --charts or --fetch-charts, and convert again.",
	})
)

// keepHeritage gives a release the post-renderer of --keep-heritage, if its chart needs one.
func keepHeritage(renderer *render.Renderer, r *release) *release {
	if !r.group.selected || r.blocked() {
		return r
	}
	patches, err := renderer.KeepHeritage(r.Object)
	if err != nil {
		r.add(heritageUnknown, nil, "%v", err)
	}
	if len(patches) == 0 {
		return r
	}
	var objects []string
	for _, patch := range patches {
		objects = append(objects, patch.Kind+" "+patch.Name)
	}
	r.postRenderers = manifest.Seq(postRenderer(patches))
	r.add(heritageKept, nil, "it patches %s", rules.List(objects))
	return r
}

// postRenderer returns an entry of spec.postRenderers.
func postRenderer(patches []render.Patch) *manifest.Node {
	list := manifest.Seq()
	for _, patch := range patches {
		list.Content = append(list.Content, manifest.Map(
			manifest.Pair("target", manifest.Map(manifest.StringPair("kind", patch.Kind), manifest.StringPair("name", patch.Name))),
			manifest.Pair("patch", manifest.Literal(patch.Operations)),
		))
	}
	return manifest.Map(manifest.Pair("kustomize", manifest.Map(manifest.Pair("patches", list))))
}
