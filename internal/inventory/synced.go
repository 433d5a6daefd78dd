package inventory

import (
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// SyncFileName is that of the file in each folder of SyncDir.
const SyncFileName = "flux-sync.yaml"

// SyncFiles returns the files that --sync has written, in order.
func SyncFiles(t *tree.Tree) []string {
	if !t.IsDir(SyncDir) {
		return nil
	}
	return subset.Where(t.Files(), func(name string) bool { return path.Base(name) == SyncFileName && path.Dir(path.Dir(name)) == SyncDir })
}

// SyncedPaths returns the folders of a tree that the Kustomizations in one of its files apply.
func SyncedPaths(t *tree.Tree, file string) (paths []string) {
	f := t.Parse(file)
	if f == nil {
		return nil
	}
	for _, o := range f.Objects() {
		dir := tree.Rel(t.GitPrefix(), path.Join(".", manifest.Str(o.Node, "spec", "path")))
		if fluxapi.IsKustomization(manifest.IDOf(o.Node)) && t.IsDir(dir) && !slices.Contains(paths, dir) {
			paths = append(paths, dir)
		}
	}
	return paths
}

// addSyncedClusters keeps the clusters that were found from fluxd as they are once a fluxd has been removed. Each file of
// sync objects that is no cluster's gives its name to the one with its paths, or else becomes a cluster.
func (r *Repository) addSyncedClusters() {
	files := SyncFiles(r.Tree)
	if len(files) == 0 {
		return
	}
	taken := r.SyncFilesOf(r.Clusters)
	for _, file := range files {
		name, paths := path.Base(path.Dir(file)), SyncedPaths(r.Tree, file)
		if len(paths) == 0 || taken[file] {
			continue
		}
		renamed := subset.Where(r.Clusters, func(c *Cluster) bool {
			outside := func(dir string) bool { return !tree.WithinAny(dir, c.Paths) }
			return !c.OnlySynced && !slices.ContainsFunc(paths, outside) && !r.Tree.IsFile(r.SyncFile(c))
		})
		// An assumed cluster is found again as it was. A source that hides all but some files does not apply a whole folder.
		wasAssumed := len(paths) == 1 && (name == "default" || (name == folderName(paths[0]) && r.Graph.At(paths[0]) != nil))
		hidesFiles := strings.Contains(r.Tree.Parse(file).Text(), "/*\n")
		switch {
		case wasAssumed:
		case len(renamed) == 1:
			renamed[0].Name, renamed[0].folder = name, folderName(name)
			taken = r.SyncFilesOf(r.Clusters)
		case !hidesFiles:
			c := &Cluster{Name: name, Paths: paths, OnlySynced: true}
			r.addCluster(c)
			taken[r.SyncFile(c)] = true
		}
	}
}
