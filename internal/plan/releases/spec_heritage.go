package releases

import (
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/parallel"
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

// findHeritage gives a post-renderer to each release that --keep-heritage concerns.
func (p *planner) findHeritage() {
	if !p.repo.Config.KeepHeritage {
		return
	}
	parallel.Map(p.releases, func(r *release) *release {
		if r.family.selected && !r.blocked() {
			p.keepHeritage(r)
		}
		return r
	})
}

func (p *planner) keepHeritage(r *release) {
	patches, err := p.renderer.KeepHeritage(r.Object)
	if err != nil {
		r.add(heritageUnknown, nil, "%v", err)
	}
	if len(patches) == 0 {
		return
	}
	list, objects := manifest.Seq(), make([]string, len(patches))
	for i, patch := range patches {
		objects[i] = patch.Kind + " " + patch.Name
		list.Content = append(list.Content, manifest.Map(
			manifest.Pair("target", manifest.Map(manifest.StringPair("kind", patch.Kind), manifest.StringPair("name", patch.Name))),
			manifest.Pair("patch", manifest.Literal(patch.Operations)),
		))
	}
	r.postRenderers = manifest.Seq(manifest.Map(manifest.Pair("kustomize", manifest.Map(manifest.Pair("patches", list)))))
	r.add(heritageKept, nil, "it patches %s", rules.List(objects))
}

func (r *release) heritage(s settings) {
	if r.postRenderers != nil {
		s["postRenderers"] = r.postRenderers
	}
}
