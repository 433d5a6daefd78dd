package inventory

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

// Matches reports whether a pattern of --for-cluster names the cluster. A star also matches a slash, since a cluster
// may be named after its folder.
func (c *Cluster) Matches(pattern string) bool {
	flat := strings.NewReplacer("/", "\x00")
	matches, _ := path.Match(flat.Replace(pattern), flat.Replace(c.Name)) // CheckForClusters reports one that matches nothing.
	return matches || pattern == c.Name
}

// IsFor reports whether --for-cluster, if given, names a cluster.
func (r *Repository) IsFor(c *Cluster) bool {
	return len(r.Config.ForClusters) == 0 || slices.ContainsFunc(r.Config.ForClusters, c.Matches)
}

// IsForAny reports whether --for-cluster, if given, names one of some clusters.
func (r *Repository) IsForAny(clusters []*Cluster) bool {
	return slices.ContainsFunc(clusters, r.IsFor)
}

// NotHandedOver returns those of some clusters that the configuration does not record as handed over.
func (r *Repository) NotHandedOver(clusters []*Cluster) []*Cluster {
	return subset.Where(clusters, func(c *Cluster) bool { return !slices.ContainsFunc(r.Config.HandedOver, c.Matches) })
}

// CheckForClusters fails if a pattern of --for-cluster names no cluster.
func (r *Repository) CheckForClusters() error {
	for _, pattern := range r.Config.ForClusters {
		if !slices.ContainsFunc(r.Clusters, func(c *Cluster) bool { return c.Matches(pattern) }) {
			return fmt.Errorf("--for-cluster %q matches no cluster; name one of %s, or declare it in %s",
				pattern, rules.Abridge(Names(r.Clusters), 20), config.FileName)
		}
	}
	return nil
}
