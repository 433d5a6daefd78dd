package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

// Live is what a running cluster adds to a tree. Package live fills it in.
type Live struct {
	// Clusters names those of the tree that the running one is.
	Clusters  []string
	Operators []*Daemon
	// Releases has an entry for each release, of either Flux, that those clusters apply.
	Releases map[*Object]*Running
	// Legacy holds the cluster's own legacy releases, and LegacyUnread says why there may be more.
	Legacy       []*Object
	LegacyUnread []string
	Summary      report.Live
	// Findings concern no release of the tree.
	Findings []report.Finding
}

// Running is one release of the tree, as the cluster has it.
type Running struct {
	report.LiveRelease
	// Located is true if the cluster confirms the object's namespace.
	Located bool
	// Name and Namespace are those of its Helm release, where the manifest gives others.
	Name, Namespace string
	// ValuesCompared is true if every value that runs was compared with the tree.
	ValuesCompared bool
	Findings       []report.Finding
}

// Is reports whether a cluster of the tree is the running one.
func (l *Live) Is(c *Cluster) bool { return l != nil && slices.Contains(l.Clusters, c.Name) }

// Of returns what the cluster has of a release, or nil.
func (l *Live) Of(o *Object) *Running {
	if l == nil {
		return nil
	}
	return l.Releases[o]
}

// LiveSync is a running fluxd, and the cluster of the tree that it stands for.
type LiveSync struct {
	// Cluster may be a name that the tree does not have yet.
	Cluster string
	Paths   []string
	Fluxd   *Daemon
}

// MatchFluxds returns the cluster of each running fluxd that syncs this repository. Paths that the user gave stand;
// otherwise the running fluxd's do. It fails if two clusters fit one fluxd equally well.
func (r *Repository) MatchFluxds(fluxds []*Daemon) ([]LiveSync, error) {
	known := r.KnownClusters()
	own, _ := r.ownFluxds(r.sameRepository(fluxds, known)) // That others run too is no news.
	if given := r.Config.Clusters; len(given) == 1 && given[0].Name == "default" && len(known) == 1 {
		return []LiveSync{{known[0].Name, known[0].Paths, cmp.Or(r.fluxdOf(known[0], own, r.groupByPaths(own)), known[0].Fluxd)}}, nil
	}
	var syncs []LiveSync
	for _, d := range own {
		if other := own[0]; d.repository() != other.repository() {
			return nil, fmt.Errorf("fluxd %s and fluxd %s sync different repositories, "+
				"and this checkout could be either; pass its --git-url",
				other.Object.ID, d.Object.ID)
		}
		s := LiveSync{Paths: r.pathsOf(d), Fluxd: d}
		switch found := r.clustersLike(d, known); {
		case len(found) > 1:
			names := Names(found)
			return nil, fmt.Errorf("fluxd %s fits the clusters %s alike; pass its paths to --sync-path", d.Object.ID, rules.List(names))
		case len(found) == 1:
			s.Cluster = found[0].Name
			known = slices.DeleteFunc(known, func(c *Cluster) bool { return c == found[0] })
		case len(own) == 1 && !slices.Contains(Names(r.Clusters), "live"):
			s.Cluster = "live"
		default:
			s.Cluster = "live-" + strings.ReplaceAll(d.Object.ID.String(), "/", "-")
		}
		syncs = append(syncs, s)
	}
	return syncs, nil
}

// sameRepository keeps the fluxds with a URL that the tree's own have, if there are such.
func (r *Repository) sameRepository(fluxds []*Daemon, known []*Cluster) []*Daemon {
	same := subset.Where(fluxds, func(d *Daemon) bool {
		return slices.ContainsFunc(known, func(c *Cluster) bool { return c.Fluxd.repository() == d.repository() })
	})
	if len(same) == 0 || r.Config.GitURL != "" {
		return fluxds
	}
	return same
}

// clustersLike returns the clusters with a running fluxd's paths. Failing that, the tree's copy of its settings is out
// of date, and that copy is the one that those paths apply.
func (r *Repository) clustersLike(d *Daemon, known []*Cluster) []*Cluster {
	paths := r.pathsOf(d)
	found := subset.Where(known, func(c *Cluster) bool { return c.hasPaths(paths) })
	if len(found) == 0 && len(r.Config.Clusters) == 0 {
		synced := &Cluster{Scanned: paths}
		found = subset.Where(known, func(c *Cluster) bool {
			return len(known) == 1 || synced.Scans(c.Fluxd.Object.Folder()) || r.applies(synced, c.Fluxd.Object)
		})
	}
	for _, flag := range []string{"git-branch", "git-label", "git-sync-tag"} {
		if same := subset.Where(found, func(c *Cluster) bool { return c.Fluxd != nil && c.Fluxd.Flag(flag) == d.Flag(flag) }); len(same) > 0 {
			found = same
		}
	}
	return found
}

// WithLive reads the tree again with a running cluster's settings. namespace is where that cluster has the objects
// that name none, or "".
func (r *Repository) WithLive(l *Live, syncs []LiveSync, namespace string) *Repository {
	seed := *r
	seed.Live, seed.Clusters = l, nil
	for _, c := range r.Clusters {
		copied := *c
		seed.Clusters = append(seed.Clusters, &copied)
	}
	for _, s := range syncs {
		i := slices.IndexFunc(seed.Clusters, func(c *Cluster) bool { return c.Name == s.Cluster && !c.Assumed })
		if i < 0 {
			i, seed.Clusters = len(seed.Clusters), append(seed.Clusters, &Cluster{Name: s.Cluster, operators: r.operators})
		}
		c := seed.Clusters[i]
		c.Paths, c.Fluxd = s.Paths, s.Fluxd
		c.DefaultNamespace = cmp.Or(r.Config.DefaultNamespace, s.Fluxd.Flag("k8s-default-namespace"), c.DefaultNamespace)
	}
	for _, c := range seed.Clusters {
		if !l.Is(c) {
			continue
		}
		c.DefaultNamespace = cmp.Or(namespace, c.DefaultNamespace)
		if c.Assumed {
			seed.Config.DefaultNamespace = c.DefaultNamespace
		}
		if len(l.Operators) > 0 {
			c.operators = l.Operators
		}
	}
	next := seed.Later(r.Tree)
	if len(syncs) == 0 {
		next.Findings = append(next.Findings, subset.Where(r.Findings, unusedSettings.Raised)...)
	}
	return next
}
