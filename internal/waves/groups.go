package waves

import (
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/subset"
)

// Group is some clusters that can only move together.
type Group struct {
	Clusters []*inventory.Cluster
	// Shared are the folders with legacy releases that several of them sync. It is empty for a cluster that can move alone.
	Shared []string
}

// Groups puts each cluster in one group, in the order of the repository's clusters. A base can be forked, so it joins no
// clusters. A folder in a cluster's own sync paths cannot, since Flux goes on reading it under that name.
func Groups(repo *inventory.Repository) []Group {
	of := map[*inventory.Cluster]*Group{}
	for _, c := range repo.Clusters {
		of[c] = &Group{}
	}
	for _, o := range repo.Objects {
		if !fluxapi.IsLegacy(o.ID) || inventory.IsFluxV1(o) { // Flux v1's own release is never converted.
			continue
		}
		join(of, o.Clusters, syncedFolder(o))
		for _, doc := range o.Documents() {
			scanners := repo.Scanners(doc.File.Path)
			join(of, scanners, scannedFolder(scanners, doc.File.Path))
		}
	}
	var order []*Group
	for _, c := range repo.Clusters {
		if len(of[c].Clusters) == 0 {
			order = append(order, of[c])
		}
		of[c].Clusters = append(of[c].Clusters, c)
	}
	groups := make([]Group, len(order))
	for i, g := range order {
		groups[i] = Group{g.Clusters, subset.SortedSet(g.Shared)}
	}
	return groups
}

func join(of map[*inventory.Cluster]*Group, clusters []*inventory.Cluster, folder string) {
	if len(clusters) < 2 {
		return
	}
	into := of[clusters[0]]
	into.Shared = append(into.Shared, folder)
	for _, c := range clusters[1:] {
		other := of[c]
		if other == into {
			continue
		}
		into.Shared = append(into.Shared, other.Shared...)
		for member, g := range of {
			if g == other {
				of[member] = into
			}
		}
	}
}

// syncedFolder returns the overlay that builds an object, or else the sync path that holds it.
func syncedFolder(o *inventory.Object) string {
	if o.Overlay != nil {
		return o.OverlayDir()
	}
	return scannedFolder(o.Clusters, o.File())
}

// scannedFolder returns the deepest sync path of some clusters that holds a file, or else the file's folder.
func scannedFolder(clusters []*inventory.Cluster, file string) string {
	for at := file; at != "."; at = path.Dir(at) {
		if slices.ContainsFunc(clusters, func(c *inventory.Cluster) bool { return slices.Contains(c.Scanned, at) }) {
			return at
		}
	}
	return path.Dir(file)
}
