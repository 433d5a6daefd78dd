package cutover

import (
	"fmt"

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

// commits is the checkout's Git history.
type commits struct{ *revision.Repository }

func openCommits(dir string) (commits, error) {
	repo, err := revision.Open(dir)
	return commits{repo}, err
}

// openCommitsAt also returns the commit that rev names.
func openCommitsAt(dir, rev string) (c commits, commit string, err error) {
	if c, err = openCommits(dir); err != nil {
		return c, "", err
	}
	if commit, err = c.Commit(rev); err != nil {
		return c, "", fmt.Errorf("%q names no commit in this checkout; run `git fetch`", rev)
	}
	return c, commit, nil
}

// contains reports whether commit is tip or one of its ancestors, as far as a shallow clone reaches.
func (c commits) contains(tip, commit string) (bool, error) {
	for _, hash := range []string{tip, commit} {
		if _, err := c.Commit(hash); err != nil {
			return false, fmt.Errorf("this checkout lacks the commit %s; run `git fetch`", short(hash))
		}
	}
	return c.MergeBase(tip, commit) == commit, nil
}

// tip returns what a branch was at the last fetch or push, or "" if the checkout does not know.
func (c commits) tip(branch string) string { return c.Fetched(branch) }

func (c *command) viewAt(history commits, commit string) (*view, error) {
	files, err := history.Snapshot(commit)
	if err != nil {
		return nil, err
	}
	return c.view(files.Tree)
}

func short(commit string) string { return commit[:min(len(commit), 12)] }
