package fleet

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// onlyCluster names a cluster with no better name. It is not "default", whose paths would win over a running fluxd's.
const onlyCluster = "primary"

var sharedFolder = regexp.MustCompile(`(?i)(^|[-_.])(common|shared|bases?|all|global)($|[-_.])`)

// guessClusters proposes clusters for a repository that names no sync paths. One cluster cannot apply a release twice,
// so the folders that repeat one are taken for clusters, and all else for shared by those around it.
func guessClusters(repo *inventory.Repository) (clusters []config.Cluster) {
	units := map[*inventory.Object]string{}
	var all []string
	var releases []*inventory.Object
	var templates []string
	for _, o := range repo.Objects {
		switch unit := syncUnit(repo, o); {
		case o.IsRelease() && len(inventory.Placeholders(o)) > 0:
			templates = append(templates, unit)
		case o.IsRelease():
			units[o], all, releases = unit, append(all, unit), append(releases, o)
		case o.ID.APIVersion != "" && !strings.Contains("/"+unit, "/."):
			all = append(all, unit)
		}
	}
	if len(all) == 0 {
		return nil
	}
	all = subset.SortedSet(all)
	forks := withSiblings(repo.Tree, forkFolders(repo.Tree, releases, units), subset.SortedSet(slices.Collect(maps.Values(units))))
	if len(forks) == 0 {
		return []config.Cluster{{Name: onlyCluster, Paths: oneClusterPaths(repo, all, templates)}}
	}
	// A cluster gets each unit whose innermost fork holds its own folder, and each that lies in no fork.
	byFork := map[string][]string{}
	for _, unit := range all {
		fork := "."
		if around := forksAround(unit, forks); len(around) > 0 {
			fork = around[0]
		}
		byFork[fork] = append(byFork[fork], widen(repo, unit, forks))
	}
	for fork, paths := range byFork {
		byFork[fork] = subset.SortedSet(paths)
	}
	leaves := subset.Where(forks, func(dir string) bool { return !holdsAnother(dir, forks) })
	parent := tree.CommonDir(leaves)
	for _, leaf := range leaves {
		c := config.Cluster{Name: tree.Rel(parent, leaf)}
		for _, fork := range append(forksAround(leaf, forks), ".") {
			c.Paths = append(c.Paths, byFork[fork]...)
		}
		c.Paths = subset.SortedSet(c.Paths)
		clusters = append(clusters, c)
	}
	return clusters
}

// forksAround returns those of some sorted forks that hold a path, or are that path, innermost first.
func forksAround(name string, forks []string) (around []string) {
	for ; name != "."; name = path.Dir(name) {
		if _, isFork := slices.BinarySearch(forks, name); isFork {
			around = append(around, name)
		}
	}
	return around
}

// syncUnit returns the narrowest sync path that applies an object.
func syncUnit(repo *inventory.Repository, o *inventory.Object) string {
	if o.Overlay == nil {
		return o.File()
	}
	for dir := o.OverlayDir(); ; dir = path.Dir(dir) {
		if g := repo.GenerationOf(dir); g != nil && slices.Contains(g.Roots, o.Overlay.Root) {
			return dir
		}
		if dir == "." {
			return o.OverlayDir()
		}
	}
}

// forkFolders returns the folders at which the paths to two copies of one release part.
func forkFolders(t *tree.Tree, releases []*inventory.Object, units map[*inventory.Object]string) (forks []string) {
	byName, byDocument := map[string]string{}, map[*manifest.Node]string{}
	for _, o := range releases {
		for _, twin := range []string{byName[o.Key()], byDocument[o.Origin.Node]} {
			if twin == "" || twin == units[o] {
				continue
			}
			parent := tree.CommonDir([]string{twin, units[o]})
			for _, unit := range []string{twin, units[o]} {
				forks = append(forks, childOf(parent, unit))
			}
		}
		byName[o.Key()], byDocument[o.Origin.Node] = units[o], units[o]
	}
	return subset.SortedSet(subset.Where(forks, func(dir string) bool { return dir != "." && t.IsDir(dir) }))
}

// childOf returns the entry of a folder through which a path leads.
func childOf(dir, name string) string {
	first, _, _ := strings.Cut(tree.Rel(dir, name), "/")
	return path.Join(dir, first)
}

// withSiblings adds the folders with releases beside some forks, unless their names say that they are shared.
func withSiblings(t *tree.Tree, forks, releaseUnits []string) []string {
	all := slices.Clone(forks)
	var parents []string
	for _, fork := range forks {
		parents = append(parents, path.Dir(fork))
	}
	for _, parent := range subset.SortedSet(parents) {
		for _, unit := range tree.Below(releaseUnits, parent) {
			if sibling := childOf(parent, unit); unit != parent && t.IsDir(sibling) && !sharedFolder.MatchString(path.Base(sibling)) {
				all = append(all, sibling)
			}
		}
	}
	return subset.SortedSet(all)
}

// holdsAnother reports whether one of some sorted forks lies below a folder.
func holdsAnother(dir string, forks []string) bool { return len(tree.Below(forks, dir)) > 0 }

// widen returns the widest folder around a plain manifest that holds no other cluster's folder.
func widen(repo *inventory.Repository, unit string, forks []string) string {
	if repo.Tree.IsDir(unit) {
		return unit
	}
	for path.Dir(unit) != "." && !holdsAnother(path.Dir(unit), forks) {
		unit = path.Dir(unit)
	}
	return unit
}

// oneClusterPaths is the common folder of plain manifests. It is several paths where that would hold overlays or templates.
func oneClusterPaths(repo *inventory.Repository, units, templates []string) []string {
	apart := subset.SortedSet(append(subset.Where(units, repo.Tree.IsDir), templates...))
	if len(apart) == 0 {
		return []string{tree.CommonDir(units)}
	}
	var paths []string
	for _, unit := range units {
		paths = append(paths, widen(repo, unit, apart))
	}
	return subset.SortedSet(paths)
}
