package resolve

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/waves"
)

// sides holds the files of the three commits of a merge.
type sides struct {
	git                *revision.Repository
	base, branch, main *revision.Snapshot
	// committed is true if Git has finished the merge, and reversed if the branch is being merged into main.
	committed, reversed bool
}

var errNotConverted = errors.New("neither side of this merge is converted; settle it with Git, and run `migrate convert`")

func readSides(git *revision.Repository, disk *tree.Tree) (*sides, error) {
	m, err := git.Merge()
	if err != nil {
		return nil, err
	}
	var all []*revision.Snapshot
	for _, commit := range []string{m.Base, m.Ours, m.Theirs} {
		files, err := git.Snapshot(commit)
		if err != nil {
			return nil, err
		}
		files.Tree = files.WithNestedOf(disk)
		all = append(all, files)
	}
	s := &sides{git: git, base: all[0], branch: all[1], main: all[2], committed: m.Committed}
	switch {
	case s.converts(s.branch):
	case s.converts(s.main):
		s.branch, s.main, s.reversed = s.main, s.branch, true
	case !slices.ContainsFunc(s.branch.Files(), func(name string) bool { return mentions(s.branch.Tree, name, fluxapi.HelmGroup) > 0 }):
		return nil, cmp.Or(git.Err(), errNotConverted)
	}
	return s, nil
}

// changedIn returns the paths at which a side differs from the base, in order.
func (s *sides) changedIn(side *revision.Snapshot) []string {
	all := maps.Clone(s.base.Entries)
	maps.Copy(all, side.Entries)
	maps.DeleteFunc(all, func(name string, _ revision.Entry) bool { return s.base.Entries[name] == side.Entries[name] })
	return slices.Sorted(maps.Keys(all))
}

// converts reports whether a side has made a wave, or has put Flux v2's releases in the place of legacy ones.
func (s *sides) converts(side *revision.Snapshot) bool {
	changed, gained, lost := s.changedIn(side), 0, 0
	for _, name := range changed {
		gained += mentions(side.Tree, name, fluxapi.HelmGroup) - mentions(s.base.Tree, name, fluxapi.HelmGroup)
		lost += legacyMentions(s.base.Tree, name) - legacyMentions(side.Tree, name)
	}
	return (gained > 0 && lost > 0) || slices.Contains(changed, waves.LockFile)
}

// isManifest reports whether a path may hold YAML or JSON. No other file is read, unless a conversion changes it.
func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) || overlay.IsKustomization(name)
}

// mentions counts the API versions of a group in a manifest.
func mentions(t *tree.Tree, name, group string) int {
	if !isManifest(name) {
		return 0
	}
	return bytes.Count(content(t, name), []byte(group+"/v"))
}

func legacyMentions(t *tree.Tree, name string) (count int) {
	for _, api := range fluxapi.LegacyAPIs {
		count += mentions(t, name, api.Group)
	}
	return count
}

// content is nil where a tree has no such file. The repository's Err tells of one that Git cannot read.
func content(t *tree.Tree, name string) []byte {
	raw, err := t.Read(name)
	if err == nil && raw == nil {
		return []byte{}
	}
	return raw
}
