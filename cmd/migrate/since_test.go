package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/report"
)

// commitAll makes a folder a Git repository with one commit.
func commitAll(t *testing.T, dir string) {
	t.Helper()
	for _, args := range [][]string{{"init", "-q"}, {"add", "-A"}, {"commit", "-qm", "first"}} {
		git := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.org"}, args...)...)
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
}

// With --since only the affected releases are converted. What comes of them must not depend on that.
func TestSinceSaysOfAReleaseWhatAWholeRunSays(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../testdata/fixtures/demo")); err != nil {
		t.Fatal(err)
	}
	commitAll(t, dir)
	run := func(args ...string) (r report.Report) {
		out := outputOf(append([]string{"convert", dir, "-o", "json", "--show-values"}, args...)...)
		if err := json.NewDecoder(strings.NewReader(out)).Decode(&r); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return r
	}
	compared := 0
	for _, release := range run().Releases {
		name := filepath.Join(dir, release.File)
		original, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		write := func(text string) {
			if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write(strings.ReplaceAll(string(original), "\nmetadata:\n", "\nmetadata:\n  finalizers: [example.org/kept]\n"))
		whole, since := run(), run("--since", "HEAD")
		for _, row := range since.Releases {
			i := slices.IndexFunc(whole.Releases, func(w report.Release) bool {
				return w.File == row.File && w.Line == row.Line && w.Overlay == row.Overlay
			})
			if diff := cmp.Diff(verdictOf(whole, whole.Releases[i]), verdictOf(since, row)); diff != "" {
				t.Errorf("after a change of %s, %s differs:\n%s", release.File, row.Name, diff)
			}
			compared++
		}
		write(string(original))
	}
	if compared == 0 {
		t.Error("no change has affected a release")
	}
}

// verdictOf lists a release's status and findings, open or not, and the diff of its file.
func verdictOf(r report.Report, row report.Release) []string {
	texts := []string{string(row.Status), row.HelmName}
	for _, f := range slices.Concat(row.Findings, row.Accepted) {
		texts = append(texts, f.Rule+": "+f.Message)
	}
	for _, c := range r.Changes {
		if c.File == row.File {
			texts = append(texts, c.Diff)
		}
	}
	return slices.Sorted(slices.Values(texts))
}
