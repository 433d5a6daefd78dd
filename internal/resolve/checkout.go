package resolve

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"

	"fluxmigrate/internal/merge"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/tree"
)

// checkout is the files on disk and Git's index, as Git and then perhaps a person have left them.
type checkout struct {
	*sides
	disk  *tree.Tree
	index map[string]revision.IndexEntry
	// removed are the paths that one side no longer has. Git may have taken any other file for one of them, renamed.
	removed []string
	// texts holds the content of each manifest that a side has changed.
	texts map[string]bool
}

func readCheckout(s *sides, disk *tree.Tree) (*checkout, error) {
	index, err := s.git.Index()
	c := &checkout{sides: s, disk: disk, index: index, texts: map[string]bool{}}
	for _, side := range []*revision.Snapshot{s.branch, s.main} {
		for _, name := range s.changedIn(side) {
			if isManifest(name) && side.IsFile(name) {
				c.texts[string(content(side.Tree, name))] = true
			}
		}
	}
	for name := range s.base.Entries {
		if isManifest(name) && (!s.branch.IsFile(name) || !s.main.IsFile(name)) {
			c.removed = append(c.removed, name)
		}
	}
	return c, err
}

// staged returns a file as the index has it, or nil.
func (c *checkout) staged(name string) []byte {
	if c.index[name].Hash == "" {
		return nil
	}
	raw, _ := c.git.Read(c.index[name].Entry) // The repository's Err tells of a failure.
	return raw
}

// current returns a file as Git would commit it from the disk, or nil.
func (c *checkout) current(name string) []byte {
	switch text := content(c.disk, name); {
	case text == nil && c.index[name].Sparse:
		return c.staged(name)
	case c.addsCR(name):
		return bytes.ReplaceAll(text, crlf, lf)
	default:
		return text
	}
}

var lf, crlf = []byte("\n"), []byte("\r\n")

// addsCR reports whether Git has checked a file out with other line breaks than it is committed with.
func (c *checkout) addsCR(name string) bool {
	hasCR := func(t *tree.Tree) bool { return bytes.Contains(content(t, name), crlf) }
	return hasCR(c.disk) && !hasCR(c.branch.Tree) && !hasCR(c.main.Tree) && !bytes.Contains(c.staged(name), crlf)
}

// withLineBreaks returns a text as the checkout has the file.
func (c *checkout) withLineBreaks(name string, text []byte) []byte {
	if c.addsCR(name) && !bytes.Contains(text, crlf) {
		return bytes.ReplaceAll(text, lf, crlf)
	}
	return text
}

func (c *checkout) modeOf(name string) string {
	return cmp.Or(c.index[name].Mode, c.main.Entries[name].Mode, c.branch.Entries[name].Mode)
}

// state says what is to happen to a merged file.
type state int

const (
	toWrite state = iota
	// upToDate is for a file that is right on disk and in the index.
	upToDate
	// editedSince is for a file with work that was done after the merge. It is in no commit, so it must not be overwritten.
	editedSince
)

var marker = regexp.MustCompile(`(?m)^(<{7,}|\|{7,}|={7,}|>{7,})( .*)?\r?$`)

func (c *checkout) stateOf(f *file) state {
	now, entry, conflicts := c.current(f.path), c.index[f.path], len(f.Conflicts) > 0
	isStaged := !entry.Unmerged && merge.Same(now, c.staged(f.path))
	if merge.Same(now, f.text(c.reversed)) {
		if (conflicts && entry.Unmerged) || (!conflicts && isStaged) {
			return upToDate
		}
		return toWrite
	}
	switch {
	case !entry.Unmerged && !isStaged:
		return editedSince
	case conflicts && !entry.Unmerged && !marker.Match(now) && (entry.Settled || (c.committed && !c.isCommitted(now))):
		return editedSince
	case now == nil || c.isCommitted(now):
		return toWrite
	case conflicts && entry.Unmerged && !marker.Match(now), c.hasNewLine(f, now):
		return editedSince
	}
	return toWrite
}

// isCommitted reports whether a text is that of a file which one of the sides has changed.
func (c *checkout) isCommitted(text []byte) bool {
	return c.texts[string(text)]
}

// hasNewLine reports whether a text has a line that Git cannot have put there.
func (c *checkout) hasNewLine(f *file, text []byte) bool {
	unknown := map[string]bool{}
	for line := range bytes.Lines(marker.ReplaceAll(text, nil)) {
		unknown[string(bytes.TrimSpace(line))] = true
	}
	delete(unknown, "")
	forget := func(known []byte) {
		for line := range bytes.Lines(known) {
			delete(unknown, string(bytes.TrimSpace(line)))
		}
	}
	forget(f.Edited)
	forget(f.Fresh)
	for _, name := range slices.Concat([]string{f.path}, f.From, c.removed) {
		for _, side := range []*revision.Snapshot{c.base, c.branch, c.main} {
			if len(unknown) > 0 {
				forget(content(side.Tree, name))
			}
		}
	}
	return len(unknown) > 0
}
