// Package revision is the one way to read Git: files at a revision, the history, and the state of a merge. It also
// records a settled merge in the index.
//
// It runs the user's `git`, since only that reads every kind of checkout: worktrees, and sparse, shallow, partial,
// shared and SHA-256 clones. It uses plumbing commands alone, with hooks, filters and the file monitor turned off, so
// nothing from the repository is executed. In a partial clone, Git fetches the files that are needed and missing.
package revision

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"fluxmigrate/internal/tree"
)

// Repository is the Git repository around a folder. Paths count from that folder.
type Repository struct {
	// top is the root of the checkout, and prefix the way from there to dir: "", or a path that ends in a slash.
	top, dir, prefix string
	blobs            *blobReader
}

var errNoRepository = errors.New("is in no Git repository")

// Open finds the repository that holds a folder.
func Open(dir string) (*Repository, error) {
	top := tree.FindUp(dir, ".git")
	if top == "" {
		return nil, fmt.Errorf("%s %w; run this in a checkout", dir, errNoRepository)
	}
	r := &Repository{top: top, dir: dir}
	if rel, _ := filepath.Rel(top, dir); rel != "." {
		r.prefix = filepath.ToSlash(rel) + "/"
	}
	if _, err := r.git("rev-parse", "--git-dir"); err != nil {
		return nil, fmt.Errorf("cannot read the Git repository at %s: %w", top, err)
	}
	r.blobs = newBlobReader(r.command("cat-file", "--batch", "--follow-symlinks"))
	return r, nil
}

// hookVariables are set while a hook runs. They may name another repository than the one that holds the folder.
var hookVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}

func (r *Repository) command(args ...string) *exec.Cmd {
	const noHooks = "core.hooksPath=" + os.DevNull
	cmd := exec.Command("git", "--literal-pathspecs", "-c", "core.fsmonitor=", "-c", noHooks)
	cmd.Args, cmd.Dir = append(cmd.Args, args...), r.top
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains(hookVariables, name)
	})
	return cmd
}

// git runs a command, and returns its output without the last line break.
func (r *Repository) git(args ...string) (string, error) { return r.gitWith("", args...) }

// gitWith is git with an input. The error holds what Git has said.
func (r *Repository) gitWith(input string, args ...string) (string, error) {
	cmd, complaint := r.command(args...), &bytes.Buffer{}
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), complaint
	out, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("git is not on PATH; install it")
	case err != nil && complaint.Len() > 0:
		return "", fmt.Errorf("git says: %s", strings.Join(strings.Fields(complaint.String()), " "))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// records splits the output of a command that was given -z.
func records(out string) []string {
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 })
}
