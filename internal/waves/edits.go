package waves

import (
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/merge"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	forkBehind = rules.Declare(rules.Rule{
		ID: "fork-behind", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "A shared file has changed, and its converted copy has not",
		Why:    "The clusters that have moved build from the copy, so they do not get the change.",
		Remedy: "Convert again for those clusters, which brings the copy up to date.",
	})
	forkEdited = rules.Declare(rules.Rule{
		ID: "fork-edited", Severity: report.Warning, Scope: report.ScopeRepository,
		Title: "One copy of a shared file has changed, and another has not",
		Why:   "The other clusters do not get the change now, and would get it unawares when they move.",
		Remedy: "Make the same change in the other copy. If it is for some clusters only, move it to a patch in their overlays. " +
			"A setting that only Flux v2 has can stay.",
	})
	forkConflict = rules.Declare(rules.Rule{
		ID: "fork-conflict", Severity: report.Blocker, Scope: report.ScopeRepository,
		Title: "An edit of a converted file conflicts with its new conversion",
		Why:   "One setting was changed in two ways, and either could be the right one. No file was changed.",
		Remedy: "Give the setting the same value in each copy of the file, or undo one of the changes. " +
			"Add a new release to the legacy folder only, and convert again.",
	})
)

// editsOf returns the edited copies from which some of a side's clusters have been building.
func (w *wave) editsOf(s *side) []*fileCopy {
	return subset.Where(w.copies, func(c *fileCopy) bool { return c.edited() && w.builtFrom(c, s) })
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

// carry returns a tree with the edits of some copies made in it. An edit may follow its object to one of some files.
func (w *wave) carry(t *tree.Tree, copies []*fileCopy, destinations ...string) *tree.Tree {
	copies = subset.Where(copies, (*fileCopy).edited)
	files := map[string]*manifest.File{}
	var changes []tree.Change
	var conflicts []report.Finding
	for _, c := range copies {
		fresh, carried := files[c.origin()]
		if !carried {
			fresh = fileAt(t, c.origin())
		}
		merged, conflict := c.carryInto(fresh)
		if conflict != "" {
			conflicts = append(conflicts, forkConflict.At(c.Path, 1, "%s was edited here, and converting %s again changes it too",
				conflict, c.origin()))
		}
		files[c.origin()], changes = merged, append(changes, change(c.origin(), merged))
	}
	if len(conflicts) > 0 && len(destinations) > 0 && len(files) == len(copies) {
		if moved, ok := w.followMoves(t, copies, destinations); ok {
			return t.With(moved)
		}
	}
	w.findings = append(w.findings, conflicts...)
	return t.With(changes)
}

// followMoves merges the copies all at once, with the destinations that no wave has written yet, so that an object
// keeps its edits in another file. It fails if a conflict remains.
func (w *wave) followMoves(t *tree.Tree, copies []*fileCopy, destinations []string) (changes []tree.Change, ok bool) {
	base, edited, fresh := merge.Files{}, merge.Files{}, merge.Files{}
	put := func(files merge.Files, name string, f *manifest.File) {
		if f != nil {
			files[name] = append([]byte{}, f.Bytes()...)
		}
	}
	for _, c := range copies {
		put(base, c.origin(), c.planned())
		put(edited, c.origin(), c.now)
		put(fresh, c.origin(), fileAt(t, c.origin()))
	}
	for _, name := range destinations {
		if !slices.ContainsFunc(w.copies, func(c *fileCopy) bool { return c.origin() == name }) {
			put(fresh, name, fileAt(t, name))
		}
	}
	for name, result := range merge.Trees(base, edited, fresh) {
		// A file that both have added would get the settings of both, which may be two ways to say one thing.
		addedTwice := base[name] == nil && edited[name] != nil && fresh[name] != nil && len(result.From) == 0
		switch {
		case len(result.Conflicts) > 0, addedTwice && !merge.Same(result.Edited, edited[name]):
			return nil, false
		case result.Edited == nil:
			changes = append(changes, change(name, nil))
		default:
			changes = append(changes, change(name, manifest.ParseAny(name, result.Edited)))
		}
	}
	return changes, true
}

// carryInto makes a copy's edits in another version of its file. If they conflict, it names where, and returns the copy.
func (c *fileCopy) carryInto(fresh *manifest.File) (merged *manifest.File, conflict string) {
	planned := c.planned()
	switch {
	case !c.edited(), digest(fresh) == digest(c.now):
		return fresh, ""
	case digest(fresh) == c.Planned, c.now == nil:
		return c.now, ""
	case fresh == nil, planned == nil && !sameData(fresh, c.now):
		return c.now, "the file"
	}
	// Files with the same data are merged too, since each may have comments, such as the markers of images.
	merged, conflicts := merge.File(c.origin(), planned, c.now, fresh)
	for _, conflict := range conflicts {
		switch {
		case conflict.Kind == merge.Comments:
		case sameData(fresh, c.now):
			return c.now, ""
		default:
			return merged, strings.TrimSpace(conflict.Document + " " + conflict.Setting)
		}
	}
	if len(conflicts) > 0 && c.Of != "" && !c.isAsWritten() && planned != nil { // One of two people's comments would be lost.
		return merged, "a comment of " + conflicts[0].Document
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
		twins := subset.Where(byOrigin[c.origin()], func(other *fileCopy) bool { return !overlaps(other.Sides, c.Sides) })
		twin := w.twinOf(c, twins)
		if twin == "" {
			continue
		}
		changed := digest(fileAt(w.legacy.Tree, c.origin())) != c.Legacy
		if changed {
			w.behind = append(w.behind, c.origin())
		}
		if changed && !sameData(c.now, fileAt(s.repo.Tree, c.origin())) {
			f := forkBehind.At(twin, 1, "%s, from which %s build, lacks a change to this file", c.Path, clusters)
			f.Remedy = "Run `" + command(w.movedReaders(c)) + "`, which brings the copy up to date."
			w.findings = append(w.findings, f)
		}
		others := fileAt(s.planned, c.origin())
		for _, other := range subset.Where(twins, func(other *fileCopy) bool { return !slices.Contains(other.Sides, legacySide) }) {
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
