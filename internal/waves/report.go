package waves

import (
	"cmp"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	forked = rules.Declare(rules.Rule{
		ID: "folder-forked", Severity: report.Note, Scope: report.ScopeRepository,
		Title:  "A shared folder has a second copy until the last wave",
		Why:    "Clusters that have moved and clusters that have not both build from it, and each needs its own form of the releases.",
		Remedy: "Make each change in both copies. `migrate inspect` reports one that is made in only one.",
	})
	remaining = rules.Declare(rules.Rule{
		ID: "clusters-remain", Severity: report.Note, Scope: report.ScopeRepository,
		Title:  "Only some clusters have moved",
		Why:    "The others were built before and after the change, and build the same. " + LockFile + " records how far each one is.",
		Remedy: "Commit that file with the change. Convert the other clusters with the same options; the last wave joins everything.",
	})
)

// IsAboutForks reports whether a finding says that the copies of a file have come apart.
func IsAboutForks(f report.Finding) bool {
	return forkBehind.Raised(f) || forkEdited.Raised(f) || forkConflict.Raised(f)
}

// IsOwn reports whether a finding concerns the waves, and not one conversion.
func IsOwn(f report.Finding) bool {
	others := []*rules.Rule{otherChanges, moveTogether, removalWaits, movedBreaks, editSpreads, markerOutside, forked, remaining}
	return IsAboutForks(f) || slices.ContainsFunc(others, func(r *rules.Rule) bool { return r.Raised(f) })
}

// OfOthers returns a test for the findings about a file that only clusters read which --for-cluster leaves out.
func OfOthers(before, after *inventory.Repository) func(report.Finding) bool {
	if len(before.Config.ForClusters) == 0 {
		return func(report.Finding) bool { return false }
	}
	read, selected := readersOf(before, after), inventory.Names(subset.Where(before.Clusters, before.IsFor))
	return func(f report.Finding) bool {
		clusters := read.concerned(f.File, before.Clusters)
		return f.Release == "" && !IsOwn(f) && len(clusters) > 0 && !overlaps(clusters, selected)
	}
}

// report joins what the sides' conversions say of the selected clusters.
func (w *wave) report(l *layout, changes []tree.Change, mixed *inventory.Repository) *report.Report {
	r := &report.Report{Command: "convert"}
	for _, v := range l.versions {
		if v.isLegacy() || !slices.ContainsFunc(v.Clusters, w.isSelected) {
			continue
		}
		rows, findings := w.ownPart(v)
		moved := l.newFiles(v)
		for i, f := range findings {
			findings[i].File = cmp.Or(moved[f.File], f.File)
		}
		rows, findings = append(r.Releases, rows...), append(r.Findings, findings...)
		*r = *v.report
		r.Releases, r.Findings = rows, findings
	}
	if r.Target == nil {
		target, _ := fluxapi.ParseTarget(w.disk.Config.FluxVersion) // It has been checked.
		r.Target = &report.Target{Flux: target.Name, Kubernetes: target.Kubernetes}
		r.Findings = append(r.Findings, releases.SelectsNothing.At("", 0, "the clusters apply nothing within PATH and --select"))
	}
	w.addMoved(r)
	r.Findings = append(r.Findings, w.findings...)
	if blockers := subset.Where(w.findings, func(f report.Finding) bool { return f.Severity == report.Blocker }); len(blockers) > 0 {
		block(r, blockers)
	} else if !l.joined {
		r.Findings = append(r.Findings, w.notes(l)...)
	}
	w.describeChanges(r, changes, mixed)
	releases.SortRows(r.Releases)
	r.Findings = releases.Unique(r.Findings)
	r.Rules = rules.Named(r.Findings)
	return r
}

// newFiles returns where a side has each new file of its conversion.
func (l *layout) newFiles(v *version) map[string]string {
	paths := map[string]string{}
	for _, s := range l.sorted() {
		if !l.legacy.Tree.IsFile(s.name) && s.from.repo.Tree.IsFile(s.name) && slices.Contains(s.sides, v.Name) {
			paths[cmp.Or(v.origins[s.name], s.name)] = s.path
		}
	}
	return paths
}

// ownPart returns the rows of the selected clusters' releases that are legacy ones on disk or new to them. The findings
// are about those, about files that are converted again, and about the clusters that this run takes further.
func (w *wave) ownPart(v *version) (rows []report.Release, findings []report.Finding) {
	selected := subset.Where(v.Clusters, w.isSelected)
	advancing := subset.Where(selected, func(name string) bool {
		was := w.lock.sideOf(name)
		return was.Name == legacySide || !was.equal(v.recipe) || v.refused
	})
	isLegacy, wanted, keys := map[releaseID]bool{}, map[report.Finding]bool{}, map[string]bool{}
	for _, o := range w.disk.Releases() {
		isLegacy[idOf(o)] = fluxapi.IsLegacy(o.ID)
	}
	applied := map[releaseID]bool{}
	for _, o := range v.side.repo.Releases() {
		applied[idOf(o)] = true
	}
	for _, row := range v.report.Releases {
		id := releaseID{cmp.Or(row.Overlay, row.File), row.Namespace, row.Name}
		legacy, onDisk := isLegacy[id]
		isNew := !onDisk && applied[id] && row.Status != report.Migrated
		row.Clusters = subset.Where(row.Clusters, func(name string) bool { return slices.Contains(selected, name) })
		// A release in an overlay that does not build is among no objects.
		own := len(row.Clusters) > 0 && (legacy || isNew || (!onDisk && row.Status == report.Blocked))
		for _, f := range row.Findings {
			wanted[f] = wanted[f] || own || (len(row.Clusters) > 0 && slices.Contains(w.behind, f.File))
		}
		keys[row.Namespace+"/"+row.Name] = keys[row.Namespace+"/"+row.Name] || len(row.Clusters) > 0
		if own {
			rows = append(rows, row)
		}
	}
	read := readersOf(w.legacy, v.side.repo)
	return rows, subset.Where(v.report.Findings, func(f report.Finding) bool {
		if own, ofRelease := wanted[f]; ofRelease {
			return own
		}
		clusters := read.concerned(f.File, w.legacy.Clusters)
		return len(advancing) > 0 && (f.Release == "" || keys[f.Release]) && (len(clusters) == 0 || overlaps(clusters, advancing))
	})
}

// addMoved adds what the tree on disk says of the selected clusters: their Flux v2 releases, and what cannot be read.
func (w *wave) addMoved(r *report.Report) {
	for _, o := range w.disk.Releases() {
		if fluxapi.IsRelease(o.ID) && w.disk.IsForAny(o.Clusters) && w.disk.WithinPaths(o) && w.disk.MatchesSelect(o) {
			row := releases.Row(o)
			row.HelmName, row.Status = verify.HelmName(w.disk, o), report.Migrated
			r.Releases = append(r.Releases, row)
		}
	}
	read := readersOf(w.disk)
	r.Findings = append(r.Findings, subset.Where(w.disk.Findings, func(f report.Finding) bool {
		return w.disk.Selects(f.File) && slices.ContainsFunc(read.concerned(f.File, w.disk.Clusters), func(name string) bool {
			return w.selected[name] && w.lock.sideOf(name).Name != legacySide
		})
	})...)
}

// block marks every release that would have converted.
func block(r *report.Report, blockers []report.Finding) {
	var ids []string
	for _, rule := range rules.Named(blockers) {
		ids = append(ids, rule.ID)
	}
	for i, row := range r.Releases {
		if row.Status == report.Ready || row.Status == report.Check {
			r.Releases[i].Status, r.Releases[i].BlockedBy = report.Blocked, ids
		}
	}
}

func (w *wave) notes(l *layout) (notes []report.Finding) {
	for _, f := range l.forks {
		var clusters []string
		for _, s := range subset.Where(w.sides, func(s *side) bool { return slices.Contains(f.Sides, s.Name) }) {
			clusters = append(clusters, s.Clusters...)
		}
		notes = append(notes, forked.At(f.Folder, 0, "it stands in for %s in %s", f.Of, rules.Abridge(clusters, 5)))
	}
	if first := w.sides[0]; first.isLegacy() {
		names := inventory.Names(subset.Where(w.legacy.DeployedClusters(), first.has))
		return append(notes, remaining.At(LockFile, 0, "still to move: %s", rules.Abridge(names, 10)))
	}
	last := w.sides[len(w.sides)-1]
	return append(notes, remaining.At(LockFile, 0, "%s had other options than %s",
		rules.Abridge(w.sides[0].Clusters, 5), rules.Abridge(last.Clusters, 5)))
}

// describeChanges says which clusters each changed file reaches. A file that only moves, or whose paths only follow
// one that does, reaches no cluster that the run is not for, as the check has shown.
func (w *wave) describeChanges(r *report.Report, changes []tree.Change, mixed *inventory.Repository) {
	read, reached := readersOf(w.disk, mixed), map[string]bool{}
	r.Changes, r.Clusters = nil, nil
	for _, c := range changes {
		clusters := subset.Where(read[c.Path], w.isSelected)
		for _, name := range clusters {
			reached[name] = true
		}
		r.Changes = append(r.Changes, report.Change{File: c.Path, Action: w.disk.Tree.Action(c), Clusters: clusters})
	}
	for _, c := range w.legacy.DeployedClusters() {
		r.Clusters = append(r.Clusters, report.Cluster{Name: c.Name, Paths: c.Paths, Assumed: c.Assumed, Reached: reached[c.Name]})
	}
}
