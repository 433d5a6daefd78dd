package revision

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/object"

	"fluxmigrate/internal/tree"
)

// LoadBase returns the files below a folder as they were where HEAD parted from a revision, which is what a pull
// request is compared with. In a shallow clone that does not reach so far, it takes the revision itself.
func LoadBase(dir, revision string) (*tree.Tree, error) {
	top := tree.FindUp(dir, ".git")
	if top == "" {
		return nil, fmt.Errorf("%s is in no Git repository; run this in a checkout", dir)
	}
	repo, err := git.PlainOpenWithOptions(top, &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil {
		return nil, fmt.Errorf("cannot read the Git repository at %s: %w", top, err)
	}
	if _, err := repo.Head(); err != nil && revision == "HEAD" { // A hook runs before the first commit too.
		return tree.Lazy(dir, nil, nil), nil //nolint:nilerr // Then everything is new.
	}
	root, err := treeAt(repo, revision)
	if err != nil {
		return nil, fmt.Errorf("%q names no commit in %s: %w; in a shallow clone, fetch it first", revision, top, err)
	}
	if base := mergeBase(repo, revision); base != nil {
		root, err = base.Tree()
		if err != nil {
			return nil, fmt.Errorf("cannot read commit %s: %w", base.Hash, err)
		}
	}
	if prefix, _ := filepath.Rel(top, dir); prefix != "." {
		root, err = root.Tree(filepath.ToSlash(prefix))
		if err != nil {
			return tree.Lazy(dir, nil, nil), nil //nolint:nilerr // The change adds the folder.
		}
	}
	return list(repo, root, dir)
}

// mergeBase returns nil where the revision itself is to be taken.
func mergeBase(repo *git.Repository, revision string) *object.Commit {
	if revision == "HEAD" || strings.HasPrefix(revision, "HEAD~") || strings.HasPrefix(revision, "HEAD^") {
		return nil // It is its own base, and a long history need not be walked.
	}
	other, err := commitAt(repo, revision)
	head, headErr := commitAt(repo, "HEAD")
	if err != nil || headErr != nil {
		return nil
	}
	if bases, err := other.MergeBase(head); err == nil && len(bases) > 0 {
		return bases[0]
	}
	return nil
}
