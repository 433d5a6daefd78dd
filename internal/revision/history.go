package revision

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Commit returns the hash of the commit that a revision such as "HEAD~1" or "main" names.
func (r *Repository) Commit(revision string) (string, error) {
	if !strings.HasPrefix(revision, "-") { // Git would take that for an option.
		if hash, err := r.git("rev-parse", "--verify", "--quiet", revision+"^{commit}"); err == nil && !strings.HasPrefix(hash, "^") {
			return hash, nil
		}
	}
	return "", fmt.Errorf("%q names no commit in %s; in a shallow clone, fetch it first", revision, r.top)
}

// MergeBase returns the commit at which two others parted, or "" if the clone does not reach so far.
func (r *Repository) MergeBase(a, b string) string {
	hash, _ := r.git("merge-base", a, b)
	return hash
}

// Contains reports whether commit is tip or one of its ancestors. It fails where a shallow clone cannot tell.
func (r *Repository) Contains(tip, commit string) (bool, error) {
	isShallow, _ := r.git("rev-parse", "--is-shallow-repository")
	remedy := "git fetch"
	if isShallow == "true" {
		remedy += " --unshallow"
	}
	for _, hash := range []string{tip, commit} {
		if _, err := r.Commit(hash); err != nil {
			return false, fmt.Errorf("this checkout lacks the commit %.12s; run `%s`", hash, remedy)
		}
	}
	base := r.MergeBase(tip, commit)
	if base == "" && isShallow == "true" {
		return false, fmt.Errorf("this shallow clone does not show whether %.12s has the commit %.12s; run `%s`", tip, commit, remedy)
	}
	return base == commit, nil
}

// Fetched returns the commit that a branch had at the last fetch or push, or "" if the checkout does not know.
func (r *Repository) Fetched(branch string) string {
	remote, _ := r.git("config", "--get", "branch."+branch+".remote")
	hash, _ := r.Commit("refs/remotes/" + cmp.Or(remote, "origin") + "/" + branch)
	return hash
}

// Has reports whether a commit has a file or a folder, whose path counts from the folder that was opened.
func (r *Repository) Has(commit, name string) bool {
	_, err := r.git("rev-parse", "--verify", "--quiet", commit+":"+r.prefix+name)
	return err == nil
}

// Merge holds the commits of a merge. Ours is the one that was checked out.
type Merge struct {
	Base, Ours, Theirs string
	// Committed is true if Git has finished the merge, so that it is HEAD.
	Committed bool
}

// Merge returns the merge that is under way, or else the one that HEAD has recorded.
func (r *Repository) Merge() (Merge, error) {
	parents, committed, err := r.mergeParents()
	switch {
	case err != nil:
		return Merge{}, err
	case len(parents) < 2:
		return Merge{}, errors.New("no merge is under way, and HEAD is none; run `git merge main` on the converted branch first. " +
			"A rebase or a squash cannot be resolved")
	case len(parents) > 2:
		return Merge{}, errors.New("this merge joins more than two branches; merge one at a time")
	}
	m := Merge{Base: r.MergeBase(parents[0], parents[1]), Ours: parents[0], Theirs: parents[1], Committed: committed}
	if m.Base == "" {
		return m, errors.New("the sides of the merge share no commit in this clone; if it is shallow, run `git fetch --unshallow`")
	}
	return m, nil
}

func (r *Repository) mergeParents() (parents []string, committed bool, err error) {
	head, err := r.Commit("HEAD")
	if err != nil {
		return nil, false, err
	}
	// As a revision, MERGE_HEAD would name only the first of several commits.
	name, err := r.git("rev-parse", "--git-path", "MERGE_HEAD")
	if err != nil {
		return nil, false, err
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(r.top, name)
	}
	if merged, err := os.ReadFile(name); err == nil {
		return append([]string{head}, strings.Fields(string(merged))...), false, nil
	}
	// The commit's own text names its parents even where a shallow clone hides them.
	text, err := r.git("cat-file", "commit", head)
	header, _, _ := strings.Cut(text, "\n\n")
	for line := range strings.Lines(header) {
		if parent, ok := strings.CutPrefix(line, "parent "); ok {
			parents = append(parents, strings.TrimSpace(parent))
		}
	}
	return parents, true, err
}
