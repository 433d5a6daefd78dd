//go:build peers

package kustomization

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/manifest"
)

// TestBuildsPeers has Flux's own generator and substitution confirm what TestBuilds expects.
func TestBuildsPeers(t *testing.T) {
	if os.Getenv("FLUXBUILD") == "" {
		t.Fatal("run `make test-sync`")
	}
	eachBuild(t, func(t *testing.T, repository files, want map[string]any, failure string) {
		t.Helper()
		dir, contents := t.TempDir(), fstest.MapFS{}
		for name, text := range repository {
			contents[name] = &fstest.MapFile{Data: []byte("---\n" + text)}
		}
		if err := os.CopyFS(dir, contents); err != nil {
			t.Fatal(err)
		}
		out, err := exec.Command(os.Getenv("FLUXBUILD"), dir, filepath.Join(dir, "sync.yaml")).Output()
		if (err != nil) != (failure != "") {
			t.Fatalf("Flux gives the error %v, want %q", err, failure)
		}
		built := manifest.Parse("", out).Docs
		for _, n := range built {
			manifest.Take(manifest.Get(n, "metadata"), "labels") // fluxbuild's own.
		}
		if diff := cmp.Diff(want, byName(built)); diff != "" && failure == "" {
			t.Errorf("-want +Flux:\n%s", diff)
		}
	})
}
