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
