package fluxmodel

import (
	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/inventory"
)

// operatorHelms holds the Helm 3 that each Helm Operator was built with, by the first operator to have it, newest first.
var operatorHelms = []struct {
	operator string
	helm     helmvalues.Version
}{{"1.4.4", "3.7.0"}, {"1.4.1", "3.6.3"}, {"1.3.0-0", "3.5.4"}, {"1.0.0-0", "3.1.2"}}

// OperatorHelm returns the Helm that rendered a legacy release with its chart. Where nothing says which operator ran,
// it is the last one.
func OperatorHelm(r *inventory.Repository, release Release, c *chart.Metadata) helmvalues.Version {
	// Helm 2 is the operator's default, but it refuses a chart that was written for Helm 3.
	if release.Helm != "v3" && (release.Helm != "" || c.APIVersion != chart.APIVersionV2) {
		return helmvalues.Tiller
	}
	if daemon := r.OperatorOf(release.Object).Daemon; daemon != nil {
		version, err := semver.NewVersion(daemon.Version)
		for _, row := range operatorHelms {
			if err == nil && !version.LessThan(semver.MustParse(row.operator)) {
				return row.helm
			}
		}
	}
	return operatorHelms[0].helm
}

// ControllerHelm returns the Helm that the target's helm-controller renders with.
func ControllerHelm(target fluxapi.Target) helmvalues.Version {
	return helmvalues.Version(target.Helm())
}
