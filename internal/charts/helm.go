package charts

import (
	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxmodel/helmvalues"
)

// Clone copies what Helm changes in a chart while it renders it.
func Clone(c *chart.Chart) *chart.Chart {
	own := helmvalues.WithOwnMetadata(c)
	own.Values = helmvalues.Copy(c.Values)
	for _, d := range c.Dependencies() {
		own.AddDependency(Clone(d))
	}
	return own
}
