package convert

import (
	"cmp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// syncSource names the GitRepository from which Flux v2 syncs a cluster, whether or not this run writes it. The name
// is the same in every cluster, so that a shared file can refer to it. It is not flux-system, which `flux bootstrap`
// would overwrite. A fluxd that is confined to a team's namespaces runs beside others, and so gets a name of its own.
func (p *planner) syncSource(c *inventory.Cluster) manifest.ID {
	name := "flux-sync"
	if confined := slices.Concat(c.Fluxd.List("k8s-allow-namespace"), c.Fluxd.List("k8s-namespace-whitelist")); len(confined) > 0 {
		name += "-" + strings.ToLower(cmp.Or(c.Fluxd.Object.ID.Namespace, confined[0]))
	}
	return manifest.ID{APIVersion: p.target.APIVersion(fluxapi.GitRepository), Kind: fluxapi.GitRepository, Namespace: p.sourceNamespace, Name: name}
}
