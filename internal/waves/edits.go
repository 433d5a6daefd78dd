package waves

import (
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/merge"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	forkBehind = rules.Declare(rules.Rule{
		ID: "fork-behind", Severity: report.Warning,
		Title:  "A shared file has changed, and its converted copy has not",
		Why:    "The clusters that have moved build from the copy, so they do not get the change.",
		Remedy: "Convert again for those clusters, which brings the copy up to date.",
	})
	forkEdited = rules.Declare(rules.Rule{
		ID: "fork-edited", Severity: report.Warning,
		Title: "One copy of a shared file has changed, and another has not",
		Why:   "The other clusters do not get the change now, and would get it unawares when they move.",
		Remedy: "Make the same change in the other copy. If it is for some clusters only, move it to a patch in their overlays. " +
			"A setting that only Flux v2 has can stay.",
	})
	forkConflict = rules.Declare(rules.Rule{
		ID: "fork-conflict", Severity: report.Blocker,
		Title:  "An edit of a converted file conflicts with its new conversion",
		Why:    "One setting was changed in two ways, and either could be the right one. No file was changed.",
		Remedy: "Give the setting the same value in each copy of the file, or undo one of the changes.",
	})
)

// editsOf returns the edited copies from which some of a side's clusters have been building.
func (w *wave) editsOf(s *side) []*fileCopy {
	return keep(w.copies, func(c *fileCopy) bool { return c.edited() && w.builtFrom(c, s) })
}

// builtFrom reports whether a cluster of a side has been building from a copy as a converted one. A copy whose clusters
// are all gone counts for every side, so that the files that went with them stay deleted.
func (w *wave) builtFrom(c *fileCopy, s *side) bool {
	clusters := w.movedReaders(c)
	return overlaps(clusters, s.Clusters) || (len(clusters) == 0 && !slices.Contains(c.Sides, legacySide))
}

// movedReaders returns the clusters of the converted sides for which a copy was written.
func (w *wave) movedReaders(c *fileCopy) (clusters []string) {
	for _, s := range w.lock.Sides {
		if slices.Contains(c.Sides, s.Name) {
			clusters = append(clusters, s.Clusters...)
		}
	}
	return clusters
}

// carry returns a tree with the edits of some copies made in it.
func (w *wave) carry(t *tree.Tree, copies []*fileCopy) *tree.Tree {
	files := map[string]*manifest.File{}
	var changes []tree.Change
	for _, c := range keep(copies, (*fileCopy).edited) {
		fresh, carried := files[c.origin()]
		if !carried {
			fresh = fileAt(t, c.origin())
		}
		merged, conflict := c.carryInto(fresh)
		if conflict != "" {
			w.findings = append(w.findings, forkConflict.At(c.Path, 1, "%s was edited here, and converting %s again changes it too",
				conflict, c.origin()))
		}
		files[c.origin()], changes = merged, append(changes, change(c.origin(), merged))
	}
	return t.With(changes)
}

// carryInto makes a copy's edits in another version of its file. If they conflict, it names where, and returns the copy.
func (c *fileCopy) carryInto(fresh *manifest.File) (merged *manifest.File, conflict string) {
	planned := c.planned()
	switch {
	case !c.edited(), digest(fresh) == digest(c.now):
		return fresh, ""
	case digest(fresh) == c.Planned, c.now == nil:
		return c.now, ""
	case sameData(fresh, c.now):
		return c.now, ""
	case fresh == nil || planned == nil:
		return c.now, "the file"
	}
	merged, conflicts := merge.File(c.origin(), planned, c.now, fresh)
	for _, conflict := range conflicts {
		if conflict.Kind != merge.Comments {
			return merged, strings.TrimSpace(conflict.Document + " " + conflict.Setting)
		}
	}
	return merged, ""
}

// checkForks reports each change that was made to one copy of a file and not to the others.
func (w *wave) checkForks() {
	byOrigin := map[string][]*fileCopy{}
	for _, c := range w.copies {
		byOrigin[c.origin()] = append(byOrigin[c.origin()], c)
	}
	for _, c := range w.copies {
		i := slices.IndexFunc(w.sides, func(s *side) bool { return !s.isLegacy() && w.builtFrom(c, s) })
		if i < 0 || slices.Contains(c.Sides, legacySide) {
			continue
		}
		s, clusters := w.sides[i], rules.Abridge(w.movedReaders(c), 5)
		twins := keep(byOrigin[c.origin()], func(other *fileCopy) bool { return !overlaps(other.Sides, c.Sides) })
		twin := w.twinOf(c, twins)
		if twin == "" {
			continue
		}
		if digest(fileAt(w.legacy.Tree, c.origin())) != c.Legacy && !sameData(c.now, fileAt(s.repo.Tree, c.origin())) {
			f := forkBehind.At(twin, 1, "%s, from which %s build, lacks a change to this file", c.Path, clusters)
			f.Remedy = "Run `" + command(w.movedReaders(c)) + "`, which brings the copy up to date."
			w.findings = append(w.findings, f)
		}
		others := fileAt(s.planned, c.origin())
		for _, other := range keep(twins, func(other *fileCopy) bool { return !slices.Contains(other.Sides, legacySide) }) {
			others, _ = other.carryInto(others)
		}
		if merged, _ := c.carryInto(others); !c.isAsWritten() && !sameData(merged, others) {
			w.findings = append(w.findings, forkEdited.At(c.Path, 1, "it has a change for %s that %s lacks", clusters, twin))
		}
	}
}

// twinOf returns the path of another copy of the same legacy file, or "".
func (w *wave) twinOf(c *fileCopy, twins []*fileCopy) string {
	switch {
	case c.Legacy == "": // A file of sources, say, has no legacy form.
		return ""
	case w.lock.forkOf(c.Path) != nil:
		return c.origin()
	case len(twins) > 0:
		return twins[0].Path
	}
	return ""
}
