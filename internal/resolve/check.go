package resolve

import (
	"slices"
	"strings"

	"fluxmigrate/internal/audit"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/merge"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// check compares the merged tree with main. It returns the blockers and warnings that have come of the merge: an edit by
// hand differs from main on purpose, and did so on the branch too.
func check(c *checkout, earlier, fresh *conversion, files []*file) ([]report.Finding, error) {
	edits := editsOver(c, fresh, files)
	if len(edits) == 0 { // A conversion has checked itself.
		return nil, nil
	}
	found, err := compare(fresh.before, fresh.before.Later(fresh.after.Tree.With(edits)))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	onBranch, err := compare(earlier.before, earlier.before.Later(c.branch.Tree))
	if err != nil {
		return nil, err
	}
	if found = without(found, onBranch, subjectOf); len(found) == 0 {
		return nil, nil
	}
	inConversion, err := compare(fresh.before, fresh.after)
	return without(found, inConversion, subjectOf), err
}

// editsOver returns how the merged tree differs from the fresh conversion. Main's side stands in for each open conflict.
func editsOver(c *checkout, fresh *conversion, files []*file) (edits []tree.Change) {
	merged := merge.Files{}
	names := c.changedIn(c.branch)
	for name, entry := range c.index {
		if !c.main.Exists(name) && (entry.Hash != "" || entry.Unmerged) && c.disk.IsFile(name) { // Git may have moved it there.
			names = append(names, name)
		}
	}
	for _, name := range names {
		if isManifest(name) || fresh.after.Graph.Lists(name) || !c.main.IsFile(name) {
			merged[name] = c.current(name)
		}
	}
	for _, f := range files {
		merged[f.path] = f.Fresh
		if f.state == editedSince {
			merged[f.path] = c.current(f.path)
		}
	}
	for name, text := range merged {
		switch {
		case marker.Match(text) && c.index[name].Unmerged, merge.Same(text, content(fresh.after.Tree, name)):
		case text == nil:
			edits = append(edits, tree.Change{Path: name})
		default:
			edits = append(edits, tree.Change{Path: name, After: manifest.ParseAny(name, text)})
		}
	}
	return edits
}

func compare(before, after *inventory.Repository) ([]report.Finding, error) {
	r, err := audit.Run(before, after, nil)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(r.Findings, func(f report.Finding) bool { return f.Severity == report.Note }), nil
}

// subject is what a finding is about, in terms that outlast a change or a move by main.
type subject struct{ rule, release, message string }

func subjectOf(f report.Finding) subject {
	if f.Release != "" {
		return subject{rule: f.Rule, release: f.Release}
	}
	message := f.Message
	if overlay, rest, ok := strings.Cut(message, ": "); ok && strings.HasPrefix(overlay, "in ") {
		message = rest
	}
	return subject{rule: f.Rule, message: message}
}

// without returns the items that have no match among some known ones.
func without[T any, K comparable](items, known []T, key func(T) K) []T {
	isKnown := map[K]bool{}
	for _, item := range known {
		isKnown[key(item)] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return isKnown[key(item)] })
}
