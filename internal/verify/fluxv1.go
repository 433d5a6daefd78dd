package verify

import (
	"slices"

	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/inventory"
)

// fluxV1 returns those of some objects of the earlier tree that are Flux v1, the operator or Tiller, or serve only those.
func (c *comparison) fluxV1(candidates []*inventory.Object) map[*inventory.Object]bool {
	own := map[*inventory.Object]bool{}
	if !c.byHand || len(candidates) == 0 {
		return own
	}
	// vacated are the namespaces that held a daemon, and now hold nothing.
	vacated := map[string]bool{}
	for _, o := range c.before.Objects {
		isDaemon := inventory.IsFluxV1(o) || (o.ID.Kind == "Deployment" && daemon.RunsTiller(o.Read()))
		own[o] = isDaemon || inventory.IsLegacyCRD(o)
		if isDaemon && !slices.Contains([]string{"", "default", "kube-system"}, o.ID.Namespace) {
			vacated[o.ID.Namespace] = true
		}
	}
	for _, o := range c.after.Objects {
		delete(vacated, o.ID.Namespace)
	}
	for _, o := range candidates {
		mayHoldData := o.IsRelease() || o.ID.Kind == "StatefulSet" || o.ID.Kind == "PersistentVolumeClaim"
		inVacated := vacated[o.ID.Namespace] || (o.ID.Kind == "Namespace" && vacated[o.ID.Name])
		own[o] = own[o] || (inVacated && !mayHoldData) || daemon.IsDefaultPart(o.ID)
	}
	inventory.AddParts(own, candidates, c.before.Objects)
	return own
}
