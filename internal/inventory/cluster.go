package inventory

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var unusedSettings = rules.Declare(rules.Rule{
	ID: "fluxd-settings-unused", Severity: report.Note, Scope: report.ScopeCluster,
	Title:  "A fluxd's sync paths were not used",
	Why:    "They decide where sources go. This fluxd seems to sync another repository, or keeps its settings elsewhere.",
	Remedy: "If it does sync this repository, list its paths under `clusters:` in .migrate.yaml.",
})

// Cluster is a set of paths that one Flux applies. Names need be unique only within a cluster.
type Cluster struct {
	Name  string
	Paths []string
	// Assumed is true for what no known cluster applies: each such overlay counts as a cluster, and so do all such plain
	// manifests together.
	Assumed bool
	// OnlySynced is true if nothing but its sync objects tells of it any more.
	OnlySynced bool
	// Fluxd is nil if neither the tree nor the configuration has its settings.
	Fluxd *Daemon
	// KubeVersion and FluxVersion are "" unless the cluster has its own. FluxVersion is the name of a target.
	KubeVersion, FluxVersion string
	// DefaultNamespace is "" if no setting names it.
	DefaultNamespace string
	// Scanned are the paths that are read as plain manifests.
	Scanned  []string
	Overlays []*Overlay
	// Plain are the objects that it applies as they are written.
	Plain []*Object

	// folder is its name as the name of a folder.
	folder    string
	operators []*Daemon
	// onFluxV2 is true for an assumed cluster with a release in the path of a Flux v2 Kustomization.
	onFluxV2 bool
}

// IsKnown reports whether a fluxd or the user names the cluster's paths.
func (c *Cluster) IsKnown() bool { return !c.Assumed }

// KnownClusters returns those that are not assumed.
func (r *Repository) KnownClusters() []*Cluster { return subset.Where(r.Clusters, (*Cluster).IsKnown) }

// Names returns the names of some clusters.
func Names(clusters []*Cluster) (names []string) {
	for _, c := range clusters {
		names = append(names, c.Name)
	}
	return names
}

// Scans reports whether a known cluster applies a plain manifest at a path.
func (c *Cluster) Scans(name string) bool { return tree.WithinAny(name, c.Scanned) }

// Scanners returns the clusters that apply a plain manifest at a path, in order.
func (r *Repository) Scanners(names ...string) []*Cluster {
	var indexes []int
	for _, name := range names {
		for at := range upwards(name) {
			indexes = append(indexes, r.scanning[at]...)
		}
	}
	slices.Sort(indexes)
	var clusters []*Cluster
	for _, i := range slices.Compact(indexes) {
		clusters = append(clusters, r.Clusters[i])
	}
	return clusters
}

func (c *Cluster) hasPaths(paths []string) bool { return pathsKey(c.Paths) == pathsKey(paths) }

// pathsKey is equal for the same paths in any order.
func pathsKey(paths []string) string {
	return strings.Join(slices.Sorted(slices.Values(paths)), "\x00")
}

func (r *Repository) findClusters() error {
	var fluxds []*Daemon
	fluxds, r.operators = r.daemons()
	declared, err := r.declaredClusters()
	if err != nil {
		return err
	}
	byPaths := r.groupByPaths(fluxds)
	for _, entry := range declared {
		c := &Cluster{Name: entry.Name, Paths: entry.Paths, KubeVersion: entry.KubeVersion, DefaultNamespace: entry.DefaultNamespace}
		if entry.FluxVersion != "" {
			target, _ := fluxapi.ParseTarget(entry.FluxVersion) // It was checked when it was read.
			c.FluxVersion = target.Name
		}
		r.addCluster(c)
		c.Fluxd = r.describedFluxd(entry, r.fluxdOf(c, fluxds, byPaths))
	}
	r.Config.FluxVersion = cmp.Or(r.Config.FluxVersion, r.oldestFlux())
	if len(r.Config.Clusters) == 0 {
		own, unused := r.ownFluxds(fluxds)
		r.Findings = append(r.Findings, unused...)
		for i, name := range clusterNames(own) {
			r.addCluster(&Cluster{Name: name, Paths: r.pathsOf(own[i]), Fluxd: own[i]})
		}
		r.addSyncedClusters()
	}
	for _, c := range r.Clusters {
		c.DefaultNamespace = cmp.Or(c.DefaultNamespace, r.Config.DefaultNamespace, c.Fluxd.Flag("k8s-default-namespace"))
		c.operators = r.operatorsOf(c)
	}
	r.Findings = append(r.Findings, UnreadFiles(fluxdsOf(r.Clusters), r.operators)...)
	return nil
}

// syncPath resolves a path that counts from the Git root or the tree's, or returns "".
func (r *Repository) syncPath(name string) string {
	name = r.fromRoot(name)
	if path.Base(name) == fluxConfigName {
		name = path.Dir(name)
	}
	if resolved, ok := r.Tree.Resolve(name); ok && r.Tree.Exists(resolved) {
		return resolved
	}
	return ""
}

// pathsOf returns those of a fluxd's sync paths that the tree holds.
func (r *Repository) pathsOf(d *Daemon) []string {
	names := d.List("git-path")
	if len(names) == 0 && !d.Incomplete {
		names = []string{"."}
	}
	var paths []string
	for _, name := range names {
		if resolved := r.syncPath(name); resolved != "" && !slices.Contains(paths, resolved) {
			paths = append(paths, resolved)
		}
	}
	return paths
}

// ownFluxds leaves out those that sync other repositories, as each team's does in a multi-tenant cluster, and says why.
func (r *Repository) ownFluxds(fluxds []*Daemon) (own []*Daemon, unused []report.Finding) {
	likely := fluxds
	for _, isOwn := range []func(*Daemon) bool{
		func(d *Daemon) bool { return d.repository() == RepositoryKey(r.Config.GitURL) },
		func(d *Daemon) bool {
			return !d.Flags.Has("k8s-allow-namespace") && !d.Flags.Has("k8s-namespace-whitelist")
		},
	} {
		several := slices.ContainsFunc(likely, func(d *Daemon) bool { return d.repository() != likely[0].repository() })
		if rest := subset.Where(likely, isOwn); several && len(rest) > 0 {
			likely = rest
		}
	}
	for _, d := range fluxds {
		switch file, line := d.Object.Position(); {
		case !slices.Contains(likely, d):
			unused = append(unused, unusedSettings.At(file, line, "it syncs %s", rules.RedactURL(d.Flag("git-url"))))
		case len(r.pathsOf(d)) > 0:
			own = append(own, d)
		case d.Incomplete:
			unused = append(unused, unusedSettings.At(file, line, "some of its settings are not in this repository"))
		default:
			unused = append(unused, unusedSettings.At(file, line, "none of its paths is here: %s", strings.Join(d.List("git-path"), ", ")))
		}
	}
	return own, unused
}

func (d *Daemon) repository() string { return RepositoryKey(d.Flag("git-url")) }

// RepositoryKey is equal for the different URLs of one Git repository.
func RepositoryKey(address string) string {
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	address = address[strings.LastIndex(address, "@")+1:]
	address = strings.ReplaceAll(strings.Replace(address, ":", "/", 1), "//", "/")
	return strings.ToLower(strings.TrimSuffix(strings.TrimRight(address, "/"), ".git"))
}

// clusterNames names each cluster after the part of its fluxd's path that tells it from the others.
func clusterNames(fluxds []*Daemon) []string {
	if len(fluxds) == 1 {
		return []string{cmp.Or(strings.Trim(path.Base(fluxds[0].repository()), "."), "default")}
	}
	parts := make([][]string, len(fluxds))
	for i, d := range fluxds {
		file := d.Object.File()
		if d.Object.Overlay != nil {
			file = d.Object.Overlay.Root.File.Path
		}
		parts[i] = strings.Split(strings.TrimSuffix(file, path.Ext(file)), "/")
	}
	trim := func(shared func([]string) string, cut func([]string) []string) {
		for len(parts) > 0 && !slices.ContainsFunc(parts, func(p []string) bool { return len(p) < 2 || shared(p) != shared(parts[0]) }) {
			for i := range parts {
				parts[i] = cut(parts[i])
			}
		}
	}
	trim(func(p []string) string { return p[len(p)-1] }, func(p []string) []string { return p[:len(p)-1] })
	trim(func(p []string) string { return p[0] }, func(p []string) []string { return p[1:] })
	names := make([]string, len(fluxds))
	for i, p := range parts {
		names[i] = strings.Join(p, "/")
		for n := 2; slices.Contains(names[:i], names[i]); n++ {
			names[i] = fmt.Sprintf("%s-%d", strings.Join(p, "/"), n)
		}
	}
	return names
}

// groupByPaths lists fluxds by the pathsKey of their paths.
func (r *Repository) groupByPaths(fluxds []*Daemon) map[string][]*Daemon {
	byPaths := map[string][]*Daemon{}
	for _, d := range fluxds {
		key := pathsKey(r.pathsOf(d))
		byPaths[key] = append(byPaths[key], d)
	}
	return byPaths
}

// fluxdOf returns the one fluxd that belongs to a declared cluster, or nil.
func (r *Repository) fluxdOf(c *Cluster, all []*Daemon, byPaths map[string][]*Daemon) *Daemon {
	if found := byPaths[pathsKey(c.Paths)]; len(found) == 1 {
		return found[0]
	}
	for _, found := range [][]*Daemon{subset.Where(all, func(d *Daemon) bool { return r.applies(c, d.Object) }), all} {
		if len(found) == 1 {
			return found[0]
		}
	}
	return nil
}
