package fluxsync

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	syncWritten = rules.Declare(rules.Rule{
		ID: "sync-pruning-off", Severity: report.Note,
		Title:  "The objects that replace fluxd do not prune",
		Why:    "A pruned legacy object makes a running Helm Operator uninstall its release, so pruning stays off until the hand-over is finished.",
		Remedy: "Apply the file once fluxd is stopped and this change is merged. Set prune: true only when the operator is gone.",
	})
	syncSkipped = rules.Declare(rules.Rule{
		ID: "sync-not-written", Severity: report.Warning,
		Title:  "Nothing replaces fluxd for a cluster or one of its paths",
		Why:    "Once fluxd is stopped, commits to it are no longer applied.",
		Remedy: "Pass --cluster to read the running fluxd, or give its --git-url, --git-branch and --sync-path.",
	})
	syncAssumed = rules.Declare(rules.Rule{
		ID: "sync-settings-assumed", Severity: report.Warning,
		Title:  "Some of fluxd's settings are assumed",
		Why:    "With a wrong path or branch, Flux v2 applies objects that this cluster never had.",
		Remedy: "Compare the file with fluxd's flags. To have them read, delete it and convert again with --cluster.",
	})
	syncKept = rules.Declare(rules.Rule{
		ID: "sync-objects-kept", Severity: report.Note,
		Title:  "A cluster has sync objects already",
		Why:    "They may have been edited, so they are left as they are.",
		Remedy: "If an earlier run wrote them and they should be written anew, delete the file and convert again.",
	})
	syncUnchecked = rules.Declare(rules.Rule{
		ID: "sync-files-not-checked", Severity: report.Warning,
		Title:  "Flux v2 will apply excluded files, which were not checked",
		Why:    "An object with fluxcd.io/ignore would be applied, and one with no namespace stops the whole Kustomization.",
		Remedy: "Delete the sync objects and convert again without --exclude, or name those files in the GitRepository's `ignore`.",
	})
	syncedTwice = rules.Declare(rules.Rule{
		ID: "sync-path-taken", Severity: report.Warning,
		Title:  "Another Flux v2 Kustomization has a path that fluxd syncs",
		Why:    "If one cluster has both, they take each object from each other.",
		Remedy: "If it is this cluster's, keep one of the two.",
	})
)

// sync writes what replaces each cluster's fluxd.
func (s *sequel) sync() {
	if s.repo.Stream {
		s.add(syncSkipped.At("", 0, "--sync needs the files that fluxd applies")).Remedy = "Run it in a checkout, with a PATH."
		return
	}
	var wanted []string
	unplaced := s.checkUnplaced()
	for _, c := range s.syncedClusters() {
		if c.Assumed && unplaced {
			continue
		}
		if _, ok := s.origin(c, s.add); ok {
			wanted = append(wanted, s.now.SyncFile(c))
		}
	}
	// Each edit gives a new repository, with new clusters.
	clusters := func() []*inventory.Cluster {
		return slices.DeleteFunc(slices.Clone(s.now.Clusters), func(c *inventory.Cluster) bool {
			return !slices.Contains(wanted, s.now.SyncFile(c)) || c.Assumed == s.knowsClusters()
		})
	}
	s.enforceFluxPatches(clusters())
	s.writeNamespaces(clusters())
	var files []tree.Change
	for _, c := range clusters() {
		if f := s.syncFile(c); f != nil {
			files = append(files, tree.Change{Path: f.Path, After: f})
		}
	}
	s.record(files)
}

func (s *sequel) knowsClusters() bool {
	return slices.ContainsFunc(s.now.Clusters, func(c *inventory.Cluster) bool { return !c.Assumed })
}

// syncedClusters returns the selected clusters. Assumed ones count only where none is known, and nothing syncs them.
func (s *sequel) syncedClusters() []*inventory.Cluster {
	selected, released := map[*inventory.Cluster]bool{}, map[*inventory.Cluster]bool{}
	for _, o := range s.now.Objects {
		if file, _ := o.Position(); tree.Within(file, inventory.SyncDir) {
			continue
		}
		for _, c := range o.Clusters {
			selected[c] = selected[c] || s.now.WithinPaths(o)
			released[c] = released[c] || isAnyRelease(o) || (o.Overlay != nil && o.Overlay.FluxPatch != nil)
		}
	}
	candidates := slices.DeleteFunc(slices.Clone(s.now.Clusters), func(c *inventory.Cluster) bool { return c.Assumed == s.knowsClusters() })
	if !s.knowsClusters() && slices.ContainsFunc(candidates, func(c *inventory.Cluster) bool { return released[c] }) {
		candidates = slices.DeleteFunc(candidates, func(c *inventory.Cluster) bool { return !released[c] })
	}
	own := map[string]bool{}
	for _, c := range candidates {
		own[s.now.SyncFile(c)] = true
	}
	if len(candidates) == 0 {
		s.add(syncSkipped.At("", 0, "no manifests were found"))
	}
	return slices.DeleteFunc(candidates, func(c *inventory.Cluster) bool {
		if !selected[c] || !c.Assumed {
			return !selected[c]
		}
		for _, o := range s.now.Objects {
			// Sync objects that are no candidate's were written while fluxd's settings were still in the tree.
			if file, line := o.Position(); isKustomization(o) && !own[file] && (tree.Within(file, inventory.SyncDir) || s.overlaps(o, c.Paths[0])) {
				s.add(syncKept.At(file, line, "Flux v2 syncs this repository, and no fluxd is known"))
				return true
			}
		}
		return false
	})
}

func isAnyRelease(o *inventory.Object) bool { return fluxapi.IsLegacy(o.ID) || fluxapi.IsRelease(o.ID) }

func isKustomization(o *inventory.Object) bool {
	return o.ID.Kind == "Kustomization" && o.ID.Group() == fluxapi.KustomizeGroup
}

// overlaps reports whether a Flux v2 Kustomization's path is above a folder, or within it.
func (s *sequel) overlaps(kustomization *inventory.Object, dir string) bool {
	theirs := path.Clean(strings.TrimLeft(manifest.Str(kustomization.Read(), "spec", "path"), "/"))
	dir = s.fromGitRoot(dir)
	return tree.Within(dir, theirs) || tree.Within(theirs, dir)
}

func (s *sequel) fromGitRoot(name string) string { return path.Join(s.repo.Tree.GitPrefix(), name) }

// syncFile returns a cluster's new file, or nil if it gets none.
func (s *sequel) syncFile(c *inventory.Cluster) *manifest.File {
	name := s.now.SyncFile(c)
	units := s.unitsOf(c)
	if len(units) == 0 {
		return nil
	}
	s.checkUnits(c, units)
	s.checkExcluded(units)
	s.checkNeighbours(c, name)
	s.checkSettings(c, units, name)
	objects := s.syncObjects(c, units)
	if old := s.now.Tree.Parse(name); old != nil {
		if !sameSync(old, objects) {
			s.add(syncKept.At(name, 1, "they differ from what would be written for %s now", c.Name))
		}
		return nil
	}
	for dir := name; dir != "."; dir = path.Dir(dir) {
		if resolved, _ := s.now.Tree.Resolve(dir); resolved != dir || s.now.Tree.IsFile(dir) || s.now.Tree.IsNested(dir) || s.now.Tree.Exists(name) {
			s.add(syncSkipped.At(dir, 0, "this is in the way of %s", name)).Remedy = "Rename it, and convert again."
			return nil
		}
	}
	docs := make([]string, len(objects))
	for i, n := range objects {
		docs[i] = "---\n" + manifest.Encode(n)
	}
	s.syncs[name] = c.Name
	pruned := "did not prune either"
	if c.Fluxd == nil {
		pruned = "may have pruned"
	} else if c.Fluxd.Bool("sync-garbage-collection") && !c.Fluxd.Bool("sync-garbage-collection-dry") {
		pruned = "pruned, so turn it on afterwards"
	}
	s.add(syncWritten.At(name, 1, "pruning is off; this cluster's fluxd %s", pruned))
	return manifest.Parse(name, []byte(strings.Join(docs, "")))
}

// checkExcluded reports the files that a Kustomization applies and --exclude kept from every check.
func (s *sequel) checkExcluded(units []*unit) {
	const most = 5
	for _, u := range units {
		files := slices.DeleteFunc(slices.Clone(u.files), func(name string) bool { return !s.now.Excludes(name) })
		if len(files) > most {
			files = append(files[:most:most], fmt.Sprintf("%d more", len(files)-most))
		}
		if len(files) > 0 {
			s.add(syncUnchecked.At(files[0], 1, "the sync path %s holds excluded files that were not checked: %s", u.dir, rules.List(files)))
		}
	}
}

// sameSync reports whether a file has just these objects, apart from the pruning that the user is told to turn on.
func sameSync(f *manifest.File, objects []*manifest.Node) bool {
	return slices.EqualFunc(f.Objects(), objects, func(old manifest.Object, n *manifest.Node) bool {
		off := manifest.Expand(old.Node)
		if manifest.Get(off, "spec", "prune") != nil {
			manifest.Set(manifest.Get(off, "spec"), "prune", manifest.Bool(false))
		}
		return manifest.Equal(off, n)
	})
}
