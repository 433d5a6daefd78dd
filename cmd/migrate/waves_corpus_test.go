//go:build corpus

package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/waves"
)

// TestWavesCorpus takes each real repository with several clusters from `migrate init` to the end, one group at a time.
// The real kustomize builds the other clusters before and after each wave.
func TestWavesCorpus(t *testing.T) {
	licences, _ := filepath.Glob(filepath.Join(os.Getenv("MIGRATE_CORPUS"), "corpus", "*", "LICENSE"))
	most := 0
	for _, licence := range licences {
		t.Run(filepath.Base(filepath.Dir(licence)), func(t *testing.T) {
			most = max(most, convertInWaves(t, filepath.Dir(licence)))
		})
	}
	if most < 3 {
		t.Errorf("no repository took three waves; set MIGRATE_CORPUS to a folder with corpus/")
	}
}

// convertInWaves returns the number of waves.
func convertInWaves(t *testing.T, source string) int {
	t.Helper()
	dir, whole := t.TempDir(), t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(source)))
	runIn(t, dir, "init", "--write")
	must(t, os.CopyFS(whole, os.DirFS(dir)))
	repo, err := inventory.Open(dir, nil, config.Config{})
	must(t, err)
	groups := slices.DeleteFunc(waves.Groups(repo), func(g waves.Group) bool { return g.Clusters[0].Assumed })
	if len(groups) < 2 {
		t.Log("all its clusters move together")
		return 1
	}
	convert := []string{"convert", "--write", "--sync", "--images", "--git-url=git@git.example.com:team/config"}
	before := applied(t, dir, repo)
	for _, group := range groups {
		args := slices.Clone(convert)
		for _, c := range group.Clusters {
			args = append(args, "--for-cluster="+c.Name)
		}
		runIn(t, dir, args...)
		after := applied(t, dir, repo)
		for _, c := range repo.KnownClusters() {
			switch diff := cmp.Diff(before[c.Name], after[c.Name]); {
			case slices.Contains(group.Clusters, c) && diff == "":
				t.Errorf("%s has not changed in its own wave", c.Name)
			case !slices.Contains(group.Clusters, c) && diff != "":
				t.Errorf("%s has changed in the wave of %s:\n%s", c.Name, inventory.Names(group.Clusters), diff)
			}
		}
		before = after
	}
	runIn(t, whole, convert...)
	diff, err := diffTrees(whole, dir)
	must(t, err)
	if diff != "" {
		t.Errorf("the end is not one whole conversion:\n%s", diff)
	}
	t.Logf("%d clusters moved in %d waves", len(repo.KnownClusters()), len(groups))
	return len(groups)
}

// runIn allows blockers, as a release of Flux v1 itself is one.
func runIn(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.Command("migrate", append(args, "--root="+dir)...)
	cmd.Dir = dir
	var exit *exec.ExitError
	if out, err := cmd.CombinedOutput(); err != nil && (!errors.As(err, &exit) || exit.ExitCode() != exitFindings) {
		t.Fatalf("migrate %s: %v\n%s", args, err, out)
	}
}

// applied returns, for each cluster, what kustomize prints for its overlays and the documents of its plain folders.
// Documents are sorted, since a source may move from one file to another.
func applied(t *testing.T, dir string, repo *inventory.Repository) map[string][]string {
	t.Helper()
	kustomize, err := filepath.Abs("../../bin/kustomize")
	must(t, err)
	all := map[string][]string{}
	for _, c := range repo.KnownClusters() {
		var texts []string
		for _, o := range c.Overlays {
			if o.Root.HasGap(overlay.Remote) {
				texts = append(texts, builtOffline(t, dir, o.Root.Dir)...)
				continue
			}
			out, err := exec.Command(kustomize, "build", filepath.Join(dir, o.Root.Dir)).Output()
			must(t, err)
			texts = append(texts, string(out))
		}
		for _, folder := range c.Scanned {
			must(t, filepath.WalkDir(filepath.Join(dir, folder), func(name string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				raw, err := os.ReadFile(name)
				texts = append(texts, string(raw))
				return err
			}))
		}
		for _, text := range texts {
			for document := range strings.SplitSeq(text, "---\n") {
				all[c.Name] = append(all[c.Name], strings.TrimSpace(document))
			}
		}
		all[c.Name] = slices.DeleteFunc(slices.Sorted(slices.Values(all[c.Name])), func(s string) bool { return s == "" })
	}
	return all
}

// builtOffline builds an overlay without its remote resources, which the kustomize program would download.
func builtOffline(t *testing.T, root, dir string) (texts []string) {
	t.Helper()
	snapshot, err := tree.Load(root)
	must(t, err)
	graph := overlay.New(snapshot, snapshot.Files(), nil)
	for _, o := range graph.Build(graph.At(dir)).Objects {
		texts = append(texts, manifest.Encode(o.Node))
	}
	return texts
}
