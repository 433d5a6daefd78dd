package fluxsync

import (
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

var (
	pruningOffered = rules.Declare(rules.Rule{
		ID: "sync-pruning-offered", Severity: report.Note, Scope: report.ScopeCluster,
		Title:  "Pruning can be turned on now",
		Why:    "It was off for the hand-over. Until it is on, an object that is deleted from Git stays in the cluster.",
		Remedy: "Add --enable-pruning, which sets prune: true.",
	})
	pruningOn = rules.Declare(rules.Rule{
		ID: "sync-pruning-on", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "Pruning is turned on",
		Why:    "An object that is deleted from Git is then deleted from the cluster, and a release is uninstalled.",
		Remedy: "Apply the file only when the cluster is handed over, and its Helm Operator is gone.",
	})
	pruningRefused = rules.Declare(rules.Rule{
		ID: "sync-pruning-refused", Severity: report.Blocker, Scope: report.ScopeCluster,
		Title:  "Pruning is not turned on",
		Why:    "A pruned legacy object makes a running Helm Operator uninstall its release.",
		Remedy: "Pass --enable-pruning together with --remove-flux-v1, once that succeeds and --sync has written its objects.",
	})
)

// finishSyncFiles takes the patches that left Flux v1 out from each cluster's Kustomizations, and offers pruning.
func (s *stage) finishSyncFiles() {
	editor, dead := edit.New(s.now.Tree), s.deadPatches()
	var found findings
	for _, c := range s.now.Clusters {
		f := s.now.Tree.Parse(s.now.SyncFile(c))
		applies := func(o *inventory.Object) bool { return slices.Contains(o.Clusters, c) && s.now.WithinPaths(o) }
		if f == nil || s.now.Excludes(f.Path) || !slices.ContainsFunc(s.now.Objects, applies) {
			continue
		}
		for _, o := range readEarlierSync(f).kustomizations {
			s.offered = true
			own := editor.Draft(f).Node(o.Node)
			if gone := subset.Where(manifest.Items(o.Node, "spec", "patches"), isAmong(dead)); len(gone) > 0 {
				edit.DropItems(own, "patches", gone)
				found.add(edit.About(edit.GeneratedUpdated, o, "loses the patches that left Flux v1 out"))
			}
			found = append(found, s.offerPruning(c, o, own)...)
		}
	}
	if changes, problems := editor.Print(); len(problems) > 0 {
		s.add(syncKept.At(problems[0].File.Path, problems[0].ReportLine, "the file cannot be edited without changing its meaning"))
	} else {
		s.Changes, s.findings = edit.Merge(s.Changes, changes), append(s.findings, found...)
	}
}

func isAmong(nodes []*manifest.Node) func(*manifest.Node) bool {
	return func(n *manifest.Node) bool {
		return slices.ContainsFunc(nodes, func(other *manifest.Node) bool { return manifest.Equal(n, other) })
	}
}

// deadPatches returns the patches that left out a part of Flux v1 which no cluster has any more.
func (s *stage) deadPatches() []*manifest.Node {
	leavingOut := func(repo *inventory.Repository) []*manifest.Node {
		return new(clusterSync).withoutFluxV1(&syncPath{objects: repo.Objects, overlays: repo.Overlays})
	}
	return slices.DeleteFunc(leavingOut(s.repo), isAmong(leavingOut(s.now)))
}

// offerPruning leaves the record as it is. To later runs, pruning is then an edit by hand, which they keep.
func (s *stage) offerPruning(c *inventory.Cluster, o manifest.Object, own *manifest.Node) (found findings) {
	refused := c.Fluxd != nil && c.Fluxd.Flags.Has("sync-garbage-collection") && !c.Fluxd.Prunes()
	switch {
	case manifest.Str(o.Node, "spec", "prune") != "false":
	case refused:
		found.add(edit.About(pruningOffered, o, "does not prune, and the settings of %s turn that off", c.Name)).Remedy =
			"If it should prune, set prune: true by hand."
	case s.repo.Config.EnablePruning:
		manifest.Set(manifest.Open(own, "spec"), "prune", manifest.Bool(true))
		found.add(edit.About(pruningOn, o, "gets prune: true"))
	default:
		found.add(edit.About(pruningOffered, o, "does not prune; this cluster's fluxd %s", prunedBy(c.Fluxd)))
	}
	return found
}

func prunedBy(d *inventory.Daemon) string {
	switch {
	case !d.KnowsPruning():
		return "may have"
	case d.Prunes():
		return "did"
	}
	return "did not either"
}
