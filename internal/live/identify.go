package live

import (
	"cmp"
	"fmt"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
)

// identify finds which of a checkout's clusters a running one is, and returns the repository read again with its paths
// and settings. It is several if several fluxds run, or if no paths are known and the releases lie in several overlays.
//
// --sync-path decides, else the paths of the running fluxd, else which releases run. Two candidates for one release
// are an error.
func identify(repo *inventory.Repository, c *Cluster) (*inventory.Repository, error) {
	l := &inventory.Live{Operators: c.operators, Releases: map[*inventory.Object]*inventory.Running{}}
	var syncs []inventory.LiveSync
	var err error
	if !repo.Stream {
		syncs, err = repo.MatchFluxds(c.fluxds)
	}
	for _, s := range syncs {
		l.Clusters = append(l.Clusters, s.Cluster)
	}
	if err == nil && len(syncs) == 0 {
		l.Clusters, err = c.byReleases(repo)
	}
	if err != nil {
		return nil, err
	}
	joined := repo.WithLive(l, syncs, "")
	namespace, err := c.defaultNamespace(joined)
	if namespace != "" {
		joined = repo.WithLive(l, syncs, namespace)
	}
	return joined, err
}

// byReleases names the clusters of which some release runs. If none does, a sole cluster is still the one.
func (c *Cluster) byReleases(repo *inventory.Repository) ([]string, error) {
	type candidate struct {
		object  *inventory.Object
		cluster *inventory.Cluster
	}
	first := map[string]candidate{}
	var all, running []string
	for _, o := range repo.Releases() {
		runs := len(c.namespacesOf(o)) > 0
		for _, cluster := range o.Clusters {
			if !slices.Contains(all, cluster.Name) {
				all = append(all, cluster.Name)
			}
			if !runs {
				continue
			}
			other, taken := first[o.Key()]
			// Twins in one folder are the conversion's to report.
			if taken && (other.cluster != cluster || (cluster.Assumed && other.object.Folder() != o.Folder())) {
				return nil, fmt.Errorf("the release %s could be the one %s or the one %s, and no running fluxd tells; "+
					"pass this cluster's paths to --sync-path", o.Key(), where(other.object, other.cluster), where(o, cluster))
			}
			first[o.Key()] = candidate{o, cluster}
			if !slices.Contains(running, cluster.Name) {
				running = append(running, cluster.Name)
			}
		}
	}
	if len(all) == 1 {
		return all, nil
	}
	return running, nil
}

func where(o *inventory.Object, c *inventory.Cluster) string {
	if !c.Assumed {
		return "of the cluster " + c.Name
	}
	return "in " + o.Folder()
}

// namespacesOf returns the namespaces in which the cluster has a trace of a release: its object, or else its history.
// One that names its namespace is looked for only there.
func (c *Cluster) namespacesOf(o *inventory.Object) []string {
	var found []string
	add := func(namespace string) {
		if (o.ID.Namespace == "" || o.ID.Namespace == namespace) && !slices.Contains(found, namespace) {
			found = append(found, namespace)
		}
	}
	for _, u := range slices.Concat(c.Legacy, c.HelmReleases) {
		if u.GetName() == o.ID.Name {
			add(u.GetNamespace())
		}
	}
	if len(found) > 0 {
		return found
	}
	own := identityOf(o, o.Namespace())
	for _, h := range slices.Concat(c.V2, c.V3) {
		if id := (identity{h.Namespace, h.Name}); id == own {
			add(o.Namespace())
		} else if o.ID.Namespace == "" && own.namespace == o.Namespace() && identityOf(o, h.Namespace) == id {
			add(h.Namespace)
		}
	}
	return found
}

// defaultNamespace returns where the cluster has the releases that name no namespace, if not where they are assumed.
func (c *Cluster) defaultNamespace(repo *inventory.Repository) (string, error) {
	releases := applied(repo)
	var common []string
	var witness *inventory.Object
	for _, o := range releases {
		if o.ID.Namespace != "" || !fluxapi.IsLegacy(o.ID) || o.Clusters[0].DefaultNamespace != "" {
			continue
		}
		found := slices.DeleteFunc(c.namespacesOf(o), func(namespace string) bool {
			return slices.ContainsFunc(releases, func(other *inventory.Object) bool {
				return other.ID.Namespace == namespace && other.ID.Name == o.ID.Name
			})
		})
		if len(found) == 0 {
			continue
		}
		both := slices.DeleteFunc(found, func(namespace string) bool { return witness != nil && !slices.Contains(common, namespace) })
		if len(both) == 0 {
			return "", fmt.Errorf("the releases %s and %s name no namespace, and run in different ones; "+
				"write each into its manifest", witness.ID.Name, o.ID.Name)
		}
		common, witness = both, cmp.Or(witness, o)
	}
	switch {
	case len(common) > 1:
		file, line := witness.Position()
		return "", fmt.Errorf("%s:%d: the release %s names no namespace, and one of that name runs in %s; pass --default-namespace",
			file, line, witness.ID.Name, rules.List(slices.Sorted(slices.Values(common))))
	case len(common) == 1 && common[0] != witness.Namespace():
		return common[0], nil
	}
	return "", nil
}
