package inspect

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
)

// Release is a HelmRelease of either Flux, or a FluxHelmRelease, as it is deployed. A base that three overlays use
// gives three.
type Release struct {
	// Namespace and Name are the object's, after Kustomize has built it and fluxd has filled in a missing namespace.
	Namespace, Name string
	// Legacy is true for a release of the Helm Operator, and false for one of Flux v2.
	Legacy bool
	// File and Line say where it is defined. The path counts from the repository's root.
	File string
	Line int
	// Clusters names those that apply it. There is at least one.
	Clusters []string
}

// Cluster is a set of paths that one Flux applies.
type Cluster struct {
	Name  string
	Paths []string
	// Assumed is true for a cluster that stands in for manifests which no fluxd or setting accounts for.
	Assumed bool
}

// Releases returns the releases within the paths that were loaded: the plain manifests, and then each overlay's.
func (inv *Inventory) Releases() (releases []Release) {
	repo := inventory.Unwrap((*inventory.Handle)(inv))
	for _, o := range repo.Releases() {
		release := Release{Namespace: o.Namespace(), Name: o.ID.Name, Legacy: fluxapi.IsLegacy(o.ID)}
		release.File, release.Line = o.Position()
		release.Clusters = inventory.Names(o.Clusters)
		if repo.WithinPaths(o) {
			releases = append(releases, release)
		}
	}
	return releases
}

// Clusters returns every cluster of the repository, whichever paths were loaded.
func (inv *Inventory) Clusters() (clusters []Cluster) {
	for _, c := range inventory.Unwrap((*inventory.Handle)(inv)).Clusters {
		clusters = append(clusters, Cluster{Name: c.Name, Paths: slices.Clone(c.Paths), Assumed: c.Assumed})
	}
	return clusters
}
