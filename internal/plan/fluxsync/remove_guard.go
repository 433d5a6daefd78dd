package fluxsync

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	mayBeNeeded = rules.Declare(rules.Rule{
		ID: "flux-v1-may-be-needed", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "Flux v1 is removed, and something that was not read may hold legacy releases",
		Why:    "Without the operator nothing manages such a release, and without its CRD the object cannot be applied.",
		Remedy: "Before you merge, check that it holds none, or run this again with --cluster for each cluster.",
	})
	notReplaced = rules.Declare(rules.Rule{
		ID: "fluxd-not-replaced", Severity: report.Blocker, Scope: report.ScopeCluster,
		Title: "Flux v1 is not removed while nothing replaces a fluxd",
		Why:   "Its settings would go with it, and commits would no longer be applied.",
		Remedy: "Give --sync what it lacks. " +
			"If the objects that replace this fluxd are kept elsewhere, run --remove-flux-v1 without --sync.",
	})
)

// removalBlockers names each legacy release that remains in the tree or the running cluster, or may.
func removalBlockers(repo *inventory.Repository) (blockers findings) {
	for _, o := range releases.Legacy(repo) {
		if file, line := o.Position(); !repo.IsSurelyFluxV1(o) && repo.IsForAny(o.Clusters) {
			blockers.add(stillNeeded.At(file, line, "%s is still a legacy release", o.Key()))
		}
	}
	for _, f := range subset.Where(repo.Findings, inventory.HidesRelease) {
		blockers.add(stillNeeded.At(f.File, f.Line, "this file may hold a legacy release"))
	}
	for _, f := range excludedReleases(repo) {
		if !slices.ContainsFunc(blockers, func(said report.Finding) bool { return said.File == f.File && said.Line == f.Line }) {
			blockers.add(f).Remedy =
				"Convert it without --exclude, or move it out of the sync paths. If those are not known, pass --sync-path."
		}
	}
	if repo.Live != nil {
		blockers = append(blockers, liveReleases(repo)...)
	}
	if repo.Stream {
		blockers.add(cannotRemove.At("", 0, "--remove-flux-v1 needs the whole repository")).Remedy = "Run it in a checkout, with a PATH."
	}
	return blockers
}

// excludedReleases reads the tree without --exclude, which fluxd knows nothing of. Only what no cluster syncs is let go.
func excludedReleases(repo *inventory.Repository) (blockers findings) {
	if len(repo.Config.Exclude) == 0 {
		return nil
	}
	seed := *repo
	seed.Config.Exclude = nil
	readings := []*inventory.Repository{seed.Later(seed.Tree)}
	// A fluxd may be excluded too. If a declared path is gone, the first reading has every cluster.
	if whole, err := inventory.New(seed.Tree, seed.Config, seed.Paths); err == nil {
		readings = append(readings, whole)
	}
	for _, whole := range readings {
		for _, o := range whole.Objects {
			synced := !knowsClusters(repo) || slices.ContainsFunc(o.Clusters, (*inventory.Cluster).IsKnown)
			if file, line := o.Position(); synced && fluxapi.IsLegacy(o.ID) && !whole.IsSurelyFluxV1(o) {
				blockers.add(stillNeeded.At(file, line, "%s is excluded, and still a legacy release", o.Key()))
			}
		}
		for _, f := range subset.Where(whole.Findings, inventory.HidesRelease) {
			syncs := func(c *inventory.Cluster) bool { return c.IsKnown() && tree.WithinAny(f.File, c.Paths) }
			if !knowsClusters(repo) || slices.ContainsFunc(whole.Clusters, syncs) {
				blockers.add(stillNeeded.At(f.File, f.Line, "this excluded file may hold a legacy release"))
			}
		}
	}
	return blockers
}

// liveReleases counts each legacy object of the cluster, even if its manifest is converted: it is not handed over yet.
func liveReleases(repo *inventory.Repository) (blockers findings) {
	for _, o := range repo.Live.Legacy {
		sureInGit := func(twin *inventory.Object) bool { return twin.Key() == o.Key() && repo.IsSurelyFluxV1(twin) }
		isFluxV1 := repo.IsSurelyFluxV1(o) || (inventory.IsFluxV1(o) && slices.ContainsFunc(repo.Objects, sureInGit))
		if !isFluxV1 {
			blockers.add(stillNeeded.At("", 0, "the cluster still has the legacy release %s", o.Key())).Remedy =
				"Convert it, hand it over with `migrate cutover`, and run this again."
		}
	}
	for _, reason := range repo.Live.LegacyUnread {
		blockers.add(stillNeeded.At("", 0, "the cluster's legacy releases could not all be read: %s", reason)).Remedy =
			"Get that permission, and run this again."
	}
	return blockers
}

// unreadSources names each source of objects that stays and that was neither fetched nor run.
func unreadSources(repo *inventory.Repository) (warnings findings) {
	for _, k := range repo.Graph.All {
		for _, gap := range k.Gaps {
			if gap.Kind != overlay.Transformer && inventory.RemoteFluxV1(gap.Name) == "" && repo.MayHoldReleases(gap) {
				warnings.add(mayBeNeeded.At(k.File.Path, gap.Line,
					"%s was not read, and may hold legacy releases", rules.RedactURL(gap.Name)))
			}
		}
	}
	said := map[string]bool{}
	for _, c := range repo.Clusters {
		for _, dir := range c.Paths {
			if g := repo.GenerationOf(dir); g != nil && g.Unusable != nil && !said[g.File] {
				said[g.File] = true
				warnings.add(mayBeNeeded.At(g.File, g.Unusable.Line, "this generator was not run, and may write legacy releases"))
			}
		}
	}
	return warnings
}

// unreplaced returns a blocker for each fluxd that is deleted though --sync wrote nothing for it, or only a part.
func (s *stage) unreplaced(removed removedFluxds) (blockers findings) {
	for _, d := range removed.daemons {
		clusters := clustersOf(s.now, d)
		if len(clusters) == 0 { // The options then stand in for its settings. An assumed path does not, for one that is set.
			isSet := d.Flags.Has("git-url") || d.Flags.Has("git-path")
			clusters = subset.Where(s.now.Clusters, func(c *inventory.Cluster) bool { return !c.Fluxd.HasManifest() && (c.IsKnown() || !isSet) })
		}
		replaced := slices.ContainsFunc(clusters, func(c *inventory.Cluster) bool {
			return s.Clusters[s.now.SyncFile(c)] != "" || s.now.Tree.IsFile(s.now.SyncFile(c))
		})
		if file, line := d.Object.Position(); !replaced {
			blockers.add(notReplaced.At(file, line, "no sync objects could be written for fluxd %s", d.Object.ID))
		}
	}
	if skipped := subset.Where(s.findings, syncSkipped.Raised); !removed.none() && len(skipped) > 0 && len(blockers) == 0 {
		blockers.add(notReplaced.At(skipped[0].File, skipped[0].Line, "%s", skipped[0].Message))
	}
	return blockers
}

// clustersOf returns the clusters that a fluxd of the tree syncs. It may come from another reading of the tree.
func clustersOf(repo *inventory.Repository, d *inventory.Daemon) []*inventory.Cluster {
	return subset.Where(repo.Clusters, func(c *inventory.Cluster) bool {
		if !c.Fluxd.HasManifest() || c.Fluxd.Object.ID.Name != d.Object.ID.Name {
			return false
		}
		own, other := c.Fluxd.Object, d.Object
		sameManifest := own.ID.Namespace == other.ID.Namespace && own.File() == other.File() && own.OverlayDir() == other.OverlayDir()
		applied := slices.ContainsFunc(other.Clusters, func(by *inventory.Cluster) bool { return by.Assumed || by.Name == c.Name })
		// In the running cluster, the running fluxd has taken the place of the tree's.
		return sameManifest || (repo.Live.Is(c) && own.Key() == other.Key() && applied)
	})
}
