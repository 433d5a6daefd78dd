package inventory

import (
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// BarePatches no longer holds once a stage has rewritten the kustomization.
var BarePatches = rules.Declare(rules.Rule{
	ID: "patches-older-spelling", Severity: report.Warning, Scope: report.ScopeRepository,
	Harm: report.StopsSync, First: true, Unit: "file",
	Title:  "A kustomization lists bare file names under `patches`",
	Why:    "That is the older spelling of patchesStrategicMerge. Flux v2 refuses it, and applies nothing from the overlay.",
	Remedy: "Write each as `- path: FILE`. Converting one of the overlay's releases does that, and so does --sync.",
})

func (r *Repository) checkBarePatches(k *overlay.Kustomization) {
	if bare := k.BarePatches(); len(bare) > 0 {
		r.Findings = append(r.Findings, BarePatches.At(k.File.Path, bare[0].Line, "this entry is a string"))
	}
}
