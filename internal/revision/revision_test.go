package revision

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// checkout makes a repository with Git itself: two packed commits, an annotated tag on the first, a second worktree
// and a sparse clone.
func checkout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command("sh", "-ec", `git init -q -b main repo; cd repo; mkdir apps
echo one > apps/a.yaml; ln -s a.yaml apps/link.yaml; echo top > top.yaml
git add .; git commit -qm one; git tag -am first v1
echo two > apps/a.yaml; mkdir later; echo new > later/b.yaml
git add .; git commit -qm two; git gc -q; git worktree add -q ../other
git clone -q . ../sparse; git -C ../sparse sparse-checkout set apps`)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.org", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.org")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return dir
}

func TestLoad(t *testing.T) {
	dir := checkout(t)
	for _, folder := range []string{"repo", "other"} {
		for revision, want := range map[string]string{"HEAD": "two\n", "HEAD~1": "one\n", "main^": "one\n", "v1": "one\n"} {
			files, err := Load(filepath.Join(dir, folder, "apps"), revision)
			if err != nil {
				t.Errorf("%s in %s: %v", revision, folder, err)
				continue
			}
			target, _ := files.Resolve("link.yaml")
			if raw, err := files.Read(target); string(raw) != want || !slices.Equal(files.Files(), []string{"a.yaml"}) {
				t.Errorf("%s in %s: files %v, read %q, %v", revision, folder, files.Files(), raw, err)
			}
		}
	}
	for _, c := range [][3]string{
		{"repo", "nothing", "names no commit"}, {"repo", "HEAD~9", "names no commit"}, {"repo", "HEAD@{1}", "reflog"},
		{"repo", "", "names no commit"}, {"repo/later", "v1", "did not exist"}, {"sparse", "HEAD", "pass it as --before"},
	} {
		if _, err := Load(filepath.Join(dir, c[0]), c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s at %q: want %q, got %v", c[0], c[1], c[2], err)
		}
	}
}
