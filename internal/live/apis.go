package live

import (
	"cmp"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/report"
)

// removedAPIs reports the objects in a Helm v3 release's stored manifest from which Helm can no longer upgrade. As for
// rendering, the Kubernetes is the cluster's, or else the oldest that the target Flux runs on.
func (m *matcher) removedAPIs(o *inventory.Object, h history) (findings []report.Finding) {
	minor, _ := fluxapi.ParseKubernetes(cmp.Or(m.repo.Config.KubeVersion, fluxmodel.TargetOf(m.repo).Kubernetes)) // Both were checked.
	file, line := o.Position()
	for _, stored := range h.Outdated {
		for _, found := range hazard.RemovedAPI(stored, minor) {
			f := found.Finding(file, line)
			f.Release, f.Message = o.Key(), "in the manifest that Helm v3 has stored, "+f.Message
			f.Remedy = "`migrate cutover run` mends the record, and so does `migrate storage convert --map-apis --write " + h.Name +
				"`. The chart must render the current API."
			findings = append(findings, f)
		}
	}
	return findings
}
