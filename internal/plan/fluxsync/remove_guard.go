package fluxsync

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	mayBeNeeded = rules.Declare(rules.Rule{
		ID: "flux-v1-may-be-needed", Severity: report.Warning,
		Title:  "Flux v1 is removed, and something that was not read may hold legacy releases",
		Why:    "Without the operator nothing manages such a release, and without its CRD the object cannot be applied.",
		Remedy: "Before you merge, check that it holds none, or run this again with --cluster for each cluster.",
	})
	notReplaced = rules.Declare(rules.Rule{
		ID: "fluxd-not-replaced", Severity: report.Blocker,
		Title:  "Flux v1 is not removed while nothing replaces a fluxd",
		Why:    "Its settings would go with it, and commits would no longer be applied.",
		Remedy: "Give --sync what it lacks. If the objects that replace this fluxd are kept elsewhere, run --remove-flux-v1 without --sync.",
	})
)

// refuseRemoval reports whether a legacy release remains in the tree or the running cluster, or may.
func (s *sequel) refuseRemoval() bool {
	before := len(s.found)
	for _, r := range releases.Legacy(s.now) {
		if file, line := r.Position(); !s.now.IsSurelyFluxV1(r) {
			s.add(stillNeeded.At(file, line, "%s is still a legacy release", r.Key()))
		}
	}
	for _, f := range s.now.Findings {
		if hidesRelease(f) {
			s.add(stillNeeded.At(f.File, f.Line, "this file may hold a legacy release"))
		}
	}
	s.refuseForExcluded()
	s.refuseForLive()
	if s.repo.Stream {
		s.add(cannotRemove.At("", 0, "--remove-flux-v1 needs the whole repository")).Remedy = "Run it in a checkout, with a PATH."
	}
	return len(s.found) > before
}

func hidesRelease(f report.Finding) bool {
	return f.Rule == "unreadable-release" || f.Rule == "templated-release"
}

// refuseForExcluded reads the tree without --exclude, which fluxd knows nothing of. Only what no cluster syncs is let go.
func (s *sequel) refuseForExcluded() {
	if len(s.now.Config.Exclude) == 0 {
		return
	}
	seed := *s.now
	seed.Config.Exclude = nil
	readings := []*inventory.Repository{seed.Later(seed.Tree)}
	// A fluxd may be excluded too. If a declared path is gone, the first reading has every cluster.
	if whole, err := inventory.New(seed.Tree, seed.Config, seed.Paths); err == nil {
		readings = append(readings, whole)
	}
	refuse := func(f report.Finding) {
		if !slices.ContainsFunc(s.found, func(said report.Finding) bool {
			return said.Rule == f.Rule && said.File == f.File && said.Line == f.Line
		}) {
			s.add(f).Remedy = "Convert it without --exclude, or move it out of the sync paths. If those are not known, pass --sync-path."
		}
	}
	known := func(c *inventory.Cluster) bool { return !c.Assumed }
	for _, whole := range readings {
		for _, o := range whole.Objects {
			if fluxapi.IsLegacy(o.ID) && !whole.IsSurelyFluxV1(o) && (!s.knowsClusters() || slices.ContainsFunc(o.Clusters, known)) {
				file, line := o.Position()
				refuse(stillNeeded.At(file, line, "%s is excluded, and still a legacy release", o.Key()))
			}
		}
		for _, f := range whole.Findings {
			synced := func(c *inventory.Cluster) bool { return known(c) && tree.WithinAny(f.File, c.Paths) }
			if hidesRelease(f) && (!s.knowsClusters() || slices.ContainsFunc(whole.Clusters, synced)) {
				refuse(stillNeeded.At(f.File, f.Line, "this excluded file may hold a legacy release"))
			}
		}
	}
}

// refuseForLive counts each legacy object of the cluster, even if its manifest is converted: it is not handed over yet.
func (s *sequel) refuseForLive() {
	l := s.now.Live
	if l == nil {
		return
	}
	for _, o := range l.Legacy {
		own := s.now.IsSurelyFluxV1(o) || (inventory.IsFluxV1(o) && slices.ContainsFunc(s.now.Objects, func(twin *inventory.Object) bool {
			return twin.Key() == o.Key() && s.now.IsSurelyFluxV1(twin)
		}))
		if !own {
			s.add(stillNeeded.At("", 0, "the cluster still has the legacy release %s", o.Key())).Remedy =
				"Convert it, hand it over with `migrate cutover`, and run this again."
		}
	}
	for _, reason := range l.LegacyUnread {
		s.add(stillNeeded.At("", 0, "the cluster's legacy releases could not all be read: %s", reason)).Remedy = "Get that permission, and run this again."
	}
}

// warnOfUnread names each source of objects that stays and that was neither fetched nor run.
func (s *sequel) warnOfUnread() {
	for _, k := range s.now.Graph.All {
		for _, gap := range k.Gaps {
			if gap.Kind != overlay.Transformer && !remoteFluxV1.MatchString(gap.Name) {
				s.add(mayBeNeeded.At(k.File.Path, gap.Line, "%s was not read, and may hold legacy releases", rules.RedactURL(gap.Name)))
			}
		}
	}
	said := map[string]bool{}
	for _, c := range s.now.Clusters {
		for _, dir := range c.Paths {
			if g := s.now.GenerationOf(dir); g != nil && g.Unusable != nil && !said[g.File] {
				said[g.File] = true
				s.add(mayBeNeeded.At(g.File, g.Unusable.Line, "this generator was not run, and may write legacy releases"))
			}
		}
	}
}

// unreplaced returns a blocker for each fluxd that is deleted though --sync wrote nothing for it, or only a part.
func (s *sequel) unreplaced() (blockers []report.Finding) {
	if !s.fluxdGone {
		return nil
	}
	for _, d := range s.fluxds {
		own := slices.ContainsFunc(s.now.Clusters, func(c *inventory.Cluster) bool { return s.runs(c, d) })
		replaced := slices.ContainsFunc(s.now.Clusters, func(c *inventory.Cluster) bool {
			// Where no cluster has its settings, the options stand in. An assumed path does not, for one that is set.
			standsIn := !own && c.Fluxd == nil && (!c.Assumed || len(d.Flags["git-url"])+len(d.Flags["git-path"]) == 0)
			name := s.now.SyncFile(c)
			return (s.runs(c, d) || standsIn) && (s.syncs[name] != "" || s.now.Tree.IsFile(name))
		})
		if file, line := d.Object.Position(); !replaced {
			blockers = append(blockers, notReplaced.At(file, line, "no sync objects could be written for fluxd %s", d.Object.ID))
		}
	}
	if i := slices.IndexFunc(s.found, func(f report.Finding) bool { return f.Rule == syncSkipped.ID }); i >= 0 && len(blockers) == 0 {
		blockers = append(blockers, notReplaced.At(s.found[i].File, s.found[i].Line, "%s", s.found[i].Message))
	}
	return blockers
}

// runs reports whether a fluxd of the tree is a cluster's. The two may come from different readings.
func (s *sequel) runs(c *inventory.Cluster, d *inventory.Daemon) bool {
	if c.Fluxd == nil || c.Fluxd.Object.ID.Name != d.Object.ID.Name {
		return false
	}
	place := func(o *inventory.Object) [3]string {
		file, _ := o.Position()
		if o.Overlay != nil {
			return [3]string{o.ID.Namespace, file, o.Overlay.Root.Dir}
		}
		return [3]string{o.ID.Namespace, file}
	}
	if place(c.Fluxd.Object) == place(d.Object) {
		return true
	}
	// The running fluxd has taken the place of the tree's.
	return s.now.Live.Is(c) && c.Fluxd.Object.Key() == d.Object.Key() &&
		slices.ContainsFunc(d.Object.Clusters, func(by *inventory.Cluster) bool { return by.Assumed || by.Name == c.Name })
}
