package revision

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// checkout makes a repository with Git itself: two packed commits, an annotated tag on the first, a second worktree
// and each kind of clone. "sha256" has the same history.
func checkout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command("sh", "-ec", `history() { git init -q -b main "$@"; cd $1; mkdir apps
echo one > apps/a.yaml; ln -s a.yaml apps/link.yaml; echo top > top.yaml
git add .; git commit -qm one; git tag -am first v1
echo two > apps/a.yaml; mkdir later; echo new > later/b.yaml
git add .; git commit -qm two; git gc -q; cd ..; }
history repo; history sha256 --object-format=sha256
git -C repo worktree add -q ../other; git -C repo config uploadpack.allowFilter true
git clone -q repo sparse; git -C sparse sparse-checkout set later; mkdir sparse/apps
git clone -q --shared repo shared
git clone -q --filter=blob:none file://$PWD/repo partial
git clone -q --filter=blob:none file://$PWD/repo offline; git -C offline remote set-url origin $PWD/gone
git clone -q --depth 1 file://$PWD/repo shallow`)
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
	for _, folder := range []string{"repo", "other", "sparse", "shared", "partial", "sha256"} {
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
		{"repo", "nothing", "names no commit"}, {"repo", "HEAD~9", "names no commit"}, {"repo", "--all", "names no commit"},
		{"repo", "", "names no commit"}, {"repo/later", "v1", "did not exist"}, {"repo", "HEAD:apps", "names no commit"},
		{"shallow", "HEAD~1", "fetch it first"}, {"offline", "HEAD~1", "cannot fetch them"},
	} {
		if _, err := Load(filepath.Join(dir, c[0]), c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s at %q: want %q, got %v", c[0], c[1], c[2], err)
		}
	}
}

// The cut-over asks these of a commit that is to be synced.
func TestHistory(t *testing.T) {
	dir := checkout(t)
	for _, folder := range []string{"repo", "other", "sparse", "shared", "partial", "sha256"} {
		r, err := Open(filepath.Join(dir, folder, "apps"))
		if err != nil {
			t.Fatal(err)
		}
		first, _ := r.Commit("v1")
		second, _ := r.Commit("HEAD")
		forwards, err := r.Contains(second, first)
		backwards, otherErr := r.Contains(first, second)
		if err := errors.Join(err, otherErr); err != nil || !forwards || backwards {
			t.Errorf("in %s, the second commit has the first: %v; the first has the second: %v; %v", folder, forwards, backwards, err)
		}
		isClone := !slices.Contains([]string{"repo", "other", "sha256"}, folder)
		if fetched := r.Fetched("main"); isClone && fetched != second || !isClone && fetched != "" {
			t.Errorf("in %s, main was fetched at %q", folder, fetched)
		}
		if raw, err := r.File(first, "link.yaml"); string(raw) != "one\n" || r.Has(first, "b.yaml") {
			t.Errorf("in %s, the first commit's link leads to %q: %v", folder, raw, err)
		}
	}
}

func TestAShallowCloneSaysWhatItCannotTell(t *testing.T) {
	dir := checkout(t)
	whole, _ := Open(filepath.Join(dir, "repo"))
	first, _ := whole.Commit("v1")
	second, _ := whole.Commit("HEAD")
	r, err := Open(filepath.Join(dir, "shallow"))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"lacks the commit", "does not show whether"} {
		if _, err := r.Contains(second, first); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "--unshallow") {
			t.Errorf("want %q, got %v", want, err)
		}
		if _, err := r.git("fetch", "-q", "--depth=1", "origin", "tag", "v1"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestStagingRunsNothingOfTheRepository(t *testing.T) {
	dir := filepath.Join(checkout(t), "repo")
	r, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	witness := filepath.Join(dir, ".git", "hooks", "post-index-change")
	for name, text := range map[string]string{
		witness:                              "#!/bin/sh\ntouch .git/ran\n",
		filepath.Join(dir, ".gitattributes"): "top.yaml filter=own\n", filepath.Join(dir, "top.yaml"): "new\n",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	for _, key := range []string{"filter.own.clean", "core.fsmonitor"} {
		if _, err := r.git("config", key, witness); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := r.Prepare([]Update{{Path: "top.yaml"}}); err == nil || !strings.Contains(err.Error(), `filter "own"`) {
		t.Errorf("a filtered file: %v", err)
	}
	staging, err := r.Prepare([]Update{
		{Path: "new file.yaml", Contents: [][]byte{[]byte("a: 1\n")}}, {Path: "later/b.yaml"},
		{Path: "apps/a.yaml", Contents: [][]byte{{}, []byte("ours"), nil}},
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := staging.Apply(); err != nil {
		t.Fatal(err)
	}
	index, err := r.Index()
	added, _ := r.Read(index["new file.yaml"].Entry)
	if _, kept := index["later/b.yaml"]; err != nil || kept || string(added) != "a: 1\n" || !index["apps/a.yaml"].Unmerged {
		t.Errorf("the index is %v: %v", index, err)
	}
	if _, err := os.Stat(filepath.Join(dir, ".git", "ran")); err == nil {
		t.Error("a hook, a filter or the file monitor ran")
	}
}
