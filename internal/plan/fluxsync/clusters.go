package fluxsync

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	syncWritten = rules.Declare(rules.Rule{
		ID: "sync-pruning-off", Severity: report.Note, Scope: report.ScopeCluster,
		Title: "The objects that replace fluxd do not prune",
		Why: "A pruned legacy object makes a running Helm Operator uninstall its release, " +
			"so pruning stays off until the hand-over is finished.",
		Remedy: "Apply the file once fluxd is stopped and this change is merged. Set prune: true only when the operator is gone.",
	})
	syncSkipped = rules.Declare(rules.Rule{
		ID: "sync-not-written", Severity: report.Warning, Scope: report.ScopeCluster, Harm: report.StopsSync,
		Title:  "Nothing replaces fluxd for a cluster or one of its paths",
		Why:    "Once fluxd is stopped, commits to it are no longer applied.",
		Remedy: "Pass --cluster to read the running fluxd, or give its --git-url, --git-branch and --sync-path.",
	})
	syncAssumed = rules.Declare(rules.Rule{
		ID: "sync-settings-assumed", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "Some of fluxd's settings are assumed",
		Why:    "With a wrong path or branch, Flux v2 applies objects that this cluster never had.",
		Remedy: "Compare the file with fluxd's flags. To have them read, delete it and convert again with --cluster.",

		Question: "With which settings does fluxd run?",
		Answer:   "Those that are assumed. The command reads them from a cluster.",
		Settle:   "migrate init --write --cluster",
	})
	syncKept = rules.Declare(rules.Rule{
		ID: "sync-objects-kept", Severity: report.Note, Scope: report.ScopeCluster,
		Title: "A cluster has sync objects already",
		Why: "Objects are left as they are if they have no record of what was generated, if fluxd's settings are not known, " +
			"or if a cluster would lose the name that it holds.",
		Remedy: "To have them written anew, declare the cluster in .migrate.yaml, delete the file, and convert again.",
	})
	syncUnchecked = rules.Declare(rules.Rule{
		ID: "sync-files-not-checked", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "Flux v2 will apply excluded files, which were not checked",
		Why:    "An object with fluxcd.io/ignore would be applied, and one with no namespace stops the whole Kustomization.",
		Remedy: "Delete the sync objects and convert again without --exclude, or name those files in the GitRepository's `ignore`.",
	})
	syncedTwice = rules.Declare(rules.Rule{
		ID: "sync-path-taken", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "Another Flux v2 Kustomization has a path that fluxd syncs",
		Why:    "If one cluster has both, they take each object from each other.",
		Remedy: "If it is this cluster's, keep one of the two.",
	})
)

// sync writes what replaces each cluster's fluxd.
func (s *stage) sync() {
	if s.repo.Stream {
		s.add(syncSkipped.At("", 0, "--sync needs the files that fluxd applies")).Remedy = "Run it in a checkout, with a PATH."
		return
	}
	wanted := map[string]bool{}
	unplaced := s.checkUnplaced()
	for _, c := range s.syncedClusters() {
		if c.Assumed && unplaced {
			continue
		}
		if c.OnlySynced {
			s.add(syncKept.At(s.now.SyncFile(c), 1, "Flux v2 syncs this repository, and no fluxd is known"))
			continue
		}
		_, problems := gitSourceOf(s.repo, c)
		s.findings = append(s.findings, problems...)
		if problems == nil {
			wanted[s.now.SyncFile(c)] = true
		}
	}
	// Each edit gives a new repository, with new clusters.
	clusters := func() []*inventory.Cluster {
		return subset.Where(candidateClusters(s.now), func(c *inventory.Cluster) bool { return wanted[s.now.SyncFile(c)] })
	}
	s.respell(clusters())
	s.enforceFluxPatches(clusters())
	s.writeNamespaces(clusters())
	var written []tree.Change
	all := readSurroundings(s.now)
	for _, c := range clusters() {
		cs := &clusterSync{Cluster: c, surroundings: all, repo: s.repo, now: s.now, target: s.target, file: s.now.SyncFile(c)}
		if f := cs.write(); f != nil {
			s.Clusters[f.Path] = c.Name
			written = append(written, tree.Change{Path: f.Path, After: f})
		}
		s.findings = append(s.findings, cs.findings...)
	}
	s.Changes = edit.Merge(s.Changes, written)
	s.removeUndeclared()
}

func knowsClusters(repo *inventory.Repository) bool {
	return slices.ContainsFunc(repo.Clusters, (*inventory.Cluster).IsKnown)
}

// candidateClusters returns the known clusters or, if there is none, the assumed ones.
func candidateClusters(repo *inventory.Repository) []*inventory.Cluster {
	known := knowsClusters(repo)
	return subset.Where(repo.Clusters, func(c *inventory.Cluster) bool { return c.IsKnown() == known })
}

// syncedClusters returns the selected candidates, without the assumed ones that Flux v2 syncs already.
func (s *stage) syncedClusters() []*inventory.Cluster {
	selected, released := map[*inventory.Cluster]bool{}, map[*inventory.Cluster]bool{}
	for _, o := range subset.Where(s.now.Objects, isUsers) {
		for _, c := range o.Clusters {
			selected[c] = selected[c] || s.now.WithinPaths(o)
			released[c] = released[c] || o.IsRelease() || (o.Overlay != nil && o.Overlay.FluxPatch != nil)
		}
	}
	candidates := candidateClusters(s.now)
	withReleases := subset.Where(candidates, func(c *inventory.Cluster) bool { return released[c] })
	if !knowsClusters(s.now) && len(withReleases) > 0 {
		candidates = withReleases
	}
	own := s.now.SyncFilesOf(candidates)
	foreign := subset.Where(s.now.Objects, func(o *inventory.Object) bool { return fluxapi.IsKustomization(o.ID) && !own[o.File()] })
	if len(candidates) == 0 {
		s.add(syncSkipped.At("", 0, "no manifests were found"))
	}
	return subset.Where(candidates, func(c *inventory.Cluster) bool {
		if !selected[c] || c.IsKnown() {
			return selected[c]
		}
		for _, o := range foreign {
			// Sync objects that are no candidate's were written while fluxd's settings were still in the tree.
			file, line := o.Position()
			if !isUsers(o) || overlaps(s.now, o, c.Paths[0]) {
				s.add(syncKept.At(file, line, "Flux v2 syncs this repository, and no fluxd is known"))
				return false
			}
		}
		return true
	})
}

// isUsers reports whether an object is the user's own, and not one that an earlier --sync wrote.
func isUsers(o *inventory.Object) bool { return !tree.Within(o.File(), inventory.SyncDir) }

// overlaps reports whether a Flux v2 Kustomization's path is above a folder, or within it.
func overlaps(repo *inventory.Repository, kustomization *inventory.Object, dir string) bool {
	theirs := path.Clean(strings.TrimLeft(manifest.Str(kustomization.Read(), "spec", "path"), "/"))
	dir = path.Join(repo.Tree.GitPrefix(), dir)
	return tree.Within(dir, theirs) || tree.Within(theirs, dir)
}

// surroundings is what bears on the sync of every cluster, so that it is looked for once.
type surroundings struct {
	autoscalers inventory.Autoscalers
	// usersKustomizations are those of Flux v2 that no --sync wrote, and ignoreFiles the files called .sourceignore.
	usersKustomizations []*inventory.Object
	ignoreFiles         []string
}

func readSurroundings(repo *inventory.Repository) surroundings {
	return surroundings{
		autoscalers:         repo.Autoscalers(),
		usersKustomizations: subset.Where(repo.Objects, func(o *inventory.Object) bool { return fluxapi.IsKustomization(o.ID) && isUsers(o) }),
		ignoreFiles:         subset.Where(repo.Tree.Files(), func(name string) bool { return path.Base(name) == ".sourceignore" }),
	}
}

// clusterSync writes and checks the sync objects of one cluster. It edits no other file.
type clusterSync struct {
	*inventory.Cluster
	surroundings
	// repo is the repository as it is on disk, which still has every fluxd. The cluster is one of now's.
	repo, now *inventory.Repository
	target    fluxapi.Target
	// file is where the objects go.
	file    string
	earlier earlierSync
	source  gitSource
	paths   []*syncPath
	findings
}

func (s *clusterSync) namespace() string {
	return cmp.Or(s.earlier.main().Namespace, edit.SourceNamespace(s.repo.Config))
}

// write returns the cluster's file, or nil if it gets none, or has it already.
func (s *clusterSync) write() *manifest.File {
	s.paths, s.findings = syncPathsOf(s.now, s.Cluster)
	if len(s.paths) == 0 {
		return nil
	}
	s.source, _ = gitSourceOf(s.repo, s.Cluster) // A cluster without one is not synced.
	s.earlier = readEarlierSync(s.now.Tree.Parse(s.file))
	s.checkPaths()
	s.checkExcluded()
	s.checkNeighbours()
	s.checkSettings()
	objects, t := s.objects(), s.now.Tree
	if s.earlier.file != nil {
		return s.keepUp(objects)
	}
	for dir := s.file; dir != "."; dir = path.Dir(dir) {
		if resolved, _ := t.Resolve(dir); resolved != dir || t.IsFile(dir) || t.IsNested(dir) || t.Exists(s.file) {
			s.add(syncSkipped.At(dir, 0, "this is in the way of %s", s.file)).Remedy = "Rename it, and convert again."
			return nil
		}
	}
	var text []byte
	for _, n := range objects {
		text = append(text, "---\n"+manifest.Encode(n)...)
	}
	pruned := "did not prune either"
	if !s.Fluxd.KnowsPruning() {
		pruned = "may have pruned"
	} else if s.Fluxd.Prunes() {
		pruned = "pruned, so turn it on afterwards"
	}
	s.add(syncWritten.At(s.file, 1, "pruning is off; this cluster's fluxd %s", pruned))
	return manifest.Parse(s.file, text)
}

// checkExcluded reports the files that a Kustomization applies and --exclude kept from every check.
func (s *clusterSync) checkExcluded() {
	for _, p := range s.paths {
		if files := subset.Where(p.files, s.now.Excludes); len(files) > 0 {
			list := rules.Abridge(files, 5)
			s.add(syncUnchecked.At(files[0], 1, "the sync path %s holds excluded files that were not checked: %s", p.dir, list))
		}
	}
}
