// Package revision reads a folder as it was at a Git revision. It runs no program, and changes nothing in the checkout.
//
// The result is a [tree.Tree] whose files are read from Git's objects when first needed. Submodules are left out.
package revision

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"fluxmigrate/internal/tree"
)

// Load returns the files below a folder of a checkout, as they were at a revision such as "HEAD~1" or "main".
func Load(dir, revision string) (*tree.Tree, error) {
	top := tree.FindUp(dir, ".git")
	if top == "" {
		return nil, fmt.Errorf("%s is in no Git repository; give the earlier state as a folder with --before", dir)
	}
	repo, err := git.PlainOpenWithOptions(top, &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil {
		return nil, fmt.Errorf("cannot read the Git repository at %s: %w; check the earlier state out, and pass it as --before", top, err)
	}
	root, err := treeAt(repo, revision)
	if err != nil {
		return nil, fmt.Errorf("%q names no commit in %s: %w; in a shallow clone, fetch it first", revision, top, err)
	}
	if prefix, _ := filepath.Rel(top, dir); prefix != "." {
		root, err = root.Tree(filepath.ToSlash(prefix))
		if err != nil {
			return nil, fmt.Errorf("%s did not exist at %s; pass a --root that did", prefix, revision)
		}
	}
	return list(repo, root, dir)
}

func treeAt(repo *git.Repository, revision string) (*object.Tree, error) {
	commit, err := commitAt(repo, revision)
	if err != nil {
		return nil, err
	}
	return commit.Tree()
}

func commitAt(repo *git.Repository, revision string) (*object.Commit, error) {
	if strings.ContainsAny(revision, ":") || strings.Contains(revision, "@{") { // The library would pass over these parts.
		return nil, errors.New("paths and reflog entries are not read")
	}
	hash, err := repo.ResolveRevision(plumbing.Revision(revision))
	if err != nil {
		return nil, err
	}
	return repo.CommitObject(*hash)
}

func list(repo *git.Repository, root *object.Tree, dir string) (*tree.Tree, error) {
	var reading sync.Mutex // The library's readers share the pack files.
	read := func(hash plumbing.Hash) ([]byte, error) {
		reading.Lock()
		defer reading.Unlock()
		blob, err := repo.BlobObject(hash)
		if err != nil {
			return nil, err
		}
		r, err := blob.Reader()
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return tree.ReadAll(r)
	}
	files, links := map[string]func() ([]byte, error){}, map[string]string{}
	walker := object.NewTreeWalker(root, true, nil)
	defer walker.Close()
	for {
		name, entry, err := walker.Next()
		switch {
		case errors.Is(err, io.EOF):
			return tree.Lazy(dir, files, links), nil
		case err != nil:
			return nil, fmt.Errorf("cannot list the files of that revision: %w", err)
		case entry.Mode == filemode.Symlink:
			target, err := read(entry.Hash)
			if err != nil {
				return nil, fmt.Errorf("cannot read %s at that revision: %w", name, err)
			}
			links[name] = string(target)
		case entry.Mode.IsFile():
			files[name] = func() ([]byte, error) { return read(entry.Hash) }
		}
	}
}
