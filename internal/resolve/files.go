package resolve

import (
	"maps"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/merge"
	"fluxmigrate/internal/waves"
)

// file is one that the conversion has to do with, as it is to be after the merge.
type file struct {
	path string
	*merge.Result
	// converted is the file in the conversion of the base, or nil.
	converted []byte
	state     state
}

// text returns the file with a marker around each conflict, or nil if it is deleted. As in Git, ours comes first.
func (f *file) text(reversed bool) []byte {
	if reversed {
		turned := merge.Result{Edited: f.Fresh, Fresh: f.Edited, Conflicts: f.Conflicts}
		return turned.Marked(mainLabel, branchLabel)
	}
	return f.Marked(branchLabel, mainLabel)
}

const branchLabel, mainLabel = "the branch, edited by hand", "main, converted"

// stages returns what the index gets. For a conflict, `git checkout --ours` and `--theirs` then give a converted file.
func (f *file) stages(reversed bool) [][]byte {
	switch {
	case len(f.Conflicts) == 0:
		return [][]byte{f.Fresh}
	case reversed:
		return [][]byte{f.converted, f.Fresh, f.Edited}
	}
	return [][]byte{f.converted, f.Edited, f.Fresh}
}

// mergeFiles carries the branch's edits over to the fresh conversion. The files are in the order of their paths.
func mergeFiles(c *checkout, earlier, fresh *conversion) (files []*file) {
	own := ownPaths(c, earlier, fresh)
	// A document may have moved to or from any other manifest.
	others := slices.DeleteFunc(union(c.changedIn(c.branch), c.changedIn(c.main)), func(name string) bool { return !isManifest(name) })
	base, edited, converted := merge.Files{}, merge.Files{}, merge.Files{}
	for _, name := range union(slices.Collect(maps.Keys(own)), others) {
		base[name], edited[name] = content(earlier.after.Tree, name), content(c.branch.Tree, name)
		converted[name] = content(fresh.after.Tree, name)
	}
	edited[waves.LockFile] = base[waves.LockFile] // Nobody edits it, and it must describe the fresh conversion.
	results := merge.Trees(base, edited, converted)
	for grown := true; grown; {
		size := len(own)
		for name, r := range results {
			if related := append([]string{name}, r.From...); slices.ContainsFunc(related, func(name string) bool { return own[name] }) {
				for _, name := range related {
					own[name] = true
				}
			}
		}
		grown = len(own) > size
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		f := &file{path: name, Result: results[name], converted: base[name]}
		f.state = c.stateOf(f)
		files = append(files, f)
	}
	return files
}

// ownPaths returns the files that a conversion changes, and those into which Git may have put some of its work.
func ownPaths(c *checkout, earlier, fresh *conversion) map[string]bool {
	own, written := map[string]bool{}, map[string]bool{}
	for _, name := range union(earlier.changed, fresh.changed) {
		own[name], written[string(content(c.branch.Tree, name))] = true, true
	}
	for _, name := range c.changedIn(c.branch) {
		convertedByHand := legacyMentions(c.base.Tree, name) > 0 && mentions(c.branch.Tree, name, fluxapi.HelmGroup) > 0
		if convertedByHand || name == waves.LockFile {
			own[name] = true
		}
	}
	for name, entry := range c.index {
		switch {
		case !isManifest(name) || c.branch.IsFile(name) || (!entry.Unmerged && entry.Entry == c.main.Entries[name]):
		case c.main.IsFile(name): // Git has taken a new release for one that the branch converted, renamed.
			if !c.base.IsFile(name) && legacyMentions(c.main.Tree, name) > 0 {
				own[name] = true
			}
		case len(c.current(name)) > 0 && written[string(c.current(name))]: // Git has moved a new file along with its folder.
			own[name] = true
		}
	}
	return own
}
