package cutover

import (
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"

	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/tree"
)

// folderOf returns the folder of the tree that a Kustomization syncs.
func folderOf(k *object, t *tree.Tree) string {
	dir, _ := kustomization.Folder(kube.Text(k, "spec", "path"), t)
	return dir
}

// commits is the checkout's Git history. It never fetches.
type commits struct {
	*git.Repository
	dir string
}

func openCommits(dir string) (commits, error) {
	repo, err := git.PlainOpenWithOptions(dir, &git.PlainOpenOptions{DetectDotGit: true, EnableDotGitCommonDir: true})
	if err != nil {
		return commits{}, fmt.Errorf("cannot read the Git repository of %s: %w; run this in a checkout", dir, err)
	}
	return commits{repo, dir}, nil
}

// openCommitsAt also returns the commit that rev names.
func openCommitsAt(dir, rev string) (c commits, commit string, err error) {
	if c, err = openCommits(dir); err != nil {
		return c, "", err
	}
	hash, err := c.ResolveRevision(plumbing.Revision(rev))
	// The library would pass over a path or a reflog entry.
	if err != nil || strings.Contains(rev, ":") || strings.Contains(rev, "@{") {
		return c, "", fmt.Errorf("%q names no commit in this checkout; run `git fetch`", rev)
	}
	return c, hash.String(), nil
}

// contains reports whether commit is tip or one of its ancestors.
func (c commits) contains(tip, commit string) (bool, error) {
	later, err := c.CommitObject(plumbing.NewHash(tip))
	if err != nil {
		return false, fmt.Errorf("this checkout lacks the commit %s; run `git fetch`", short(tip))
	}
	earlier, err := c.CommitObject(plumbing.NewHash(commit))
	if err != nil {
		return false, err
	}
	// The walk fails where a shallow clone ends.
	found, _ := earlier.IsAncestor(later)
	return found, nil
}

// tip returns what a branch was at the last fetch or push, or "" if the checkout does not know.
func (c commits) tip(branch string) string {
	remote := git.DefaultRemoteName
	if settings, err := c.Branch(branch); err == nil && settings.Remote != "" {
		remote = settings.Remote
	}
	ref, err := c.Reference(plumbing.NewRemoteReferenceName(remote, branch), true)
	if err != nil {
		return ""
	}
	return ref.Hash().String()
}

func (c *command) viewAt(history commits, commit string) (*view, error) {
	t, err := revision.Load(history.dir, commit)
	if err != nil {
		return nil, err
	}
	return c.view(t)
}

func short(commit string) string { return commit[:min(len(commit), 12)] }
