package cutover

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
)

// applierOf returns the Kustomization that applied an object, if one did.
func applierOf(o *object) (Ref, bool) {
	labels := o.GetLabels()
	r := Ref{fluxapi.KustomizeGroup, kustomization, labels[fluxapi.KustomizeGroup+"/namespace"], labels[fluxapi.KustomizeGroup+"/name"]}
	return r, r.Name != "" && r.Namespace != ""
}

// fluxd puts one of these on each object that it applies.
var syncMarks = []string{"fluxcd.io/sync-checksum", "flux.weave.works/sync-checksum"}

func syncedByFluxd(o *object) bool {
	return slices.ContainsFunc(syncMarks, func(key string) bool { return o.GetAnnotations()[key] != "" })
}

func ignoredByFluxd(o *object) bool {
	return slices.ContainsFunc([]string{skipByFluxd, "flux.weave.works/ignore"}, func(key string) bool { return o.GetAnnotations()[key] == "true" })
}

// isFluxV1 reports whether a legacy object is a release of fluxd's or the operator's own chart.
func isFluxV1(legacy *object) bool {
	repo := asRepository(legacy)
	return slices.ContainsFunc(repo.Objects, repo.IsSurelyFluxV1)
}
