//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// converts runs the main job on a copy of the demo, outside the checkout.
func converts(t *testing.T, program ...string) {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(project+"/testdata/fixtures/demo")))
	holds(t, exits(t, 0, dir, append(program, "version")...), "migrate ")
	exits(t, 1, dir, append(program, "inspect", "--fail-on", "warning")...)
	exits(t, 0, dir, append(program, "convert", "--write")...)
	holds(t, read(t, dir+"/releases/shop/storefront.yaml"), "helm.toolkit.fluxcd.io/v2")
}

func TestInstalling(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HELM_DATA_HOME", "HELM_CACHE_HOME", "HELM_CONFIG_HOME"} {
		t.Setenv(name, filepath.Join(home, name))
	}
	t.Setenv("HELM_PLUGINS", home+"/HELM_DATA_HOME/plugins") // Helm 4 installs a folder there, whatever this says.
	url, clone := "file://"+home+"/migrate.git", home+"/clone"
	exits(t, 0, home, "git", "init", "-q", "--bare", "--initial-branch=main", "migrate.git")
	git := []string{"git", "--git-dir", home + "/migrate.git", "--work-tree", project, "-c", "user.name=test", "-c", "user.email=test@example.com"}
	for _, args := range [][]string{{"add", "--all"}, {"commit", "-qm", "test"}, {"tag", "v0.7.0"}, {"update-server-info"}} {
		exits(t, 0, project, append(git, args...)...)
	}
	exits(t, 0, home, "git", "clone", "-q", url, clone)

	t.Run("from a clone", func(t *testing.T) {
		exits(t, 0, clone, "make", "install", "PREFIX="+home+"/my tools")
		converts(t, home+"/my tools/bin/migrate")
		holds(t, exits(t, 0, home, home+"/my tools/bin/migrate", "version"), "migrate v0.7.0 ")
		holds(t, exits(t, 0, home, "bash", "-c", `. "my tools/share/bash-completion/completions/migrate" && complete -p migrate`), "migrate")
		holds(t, exits(t, 0, home, home+"/my tools/bin/migrate", "__complete", "inspect", "-o", ""), "sarif")
	})

	t.Run("as a plugin from Git", func(t *testing.T) {
		server := httptest.NewServer(http.FileServer(http.Dir(home))) // Helm takes no file: URL.
		defer server.Close()
		args := []string{"helm", "plugin", "install", server.URL + "/migrate.git"}
		if !strings.HasPrefix(exits(t, 0, home, "helm", "version", "--short"), "v3") {
			args = append(args, "--verify=false")
		}
		exits(t, 0, home, args...)
		converts(t, "helm", "migrate")
		exits(t, 0, home, "helm", "plugin", "uninstall", "migrate")
	})

	t.Run("from an archive", func(t *testing.T) {
		// GoReleaser wants a remote with an owner and a name. A snapshot never contacts it.
		exits(t, 0, clone, "git", "remote", "set-url", "origin", "https://example.invalid/owner/migrate.git")
		exits(t, 0, clone, "goreleaser", "check")
		exits(t, 0, clone, "goreleaser", "release", "--snapshot", "--config", strip(t, clone))
		archives, _ := filepath.Glob(clone + "/dist/*.tar.gz")
		if len(archives) != 1 {
			t.Fatalf("archives: %v", archives)
		}
		unpacked := t.TempDir()
		exits(t, 0, unpacked, "tar", "xzf", archives[0])
		converts(t, unpacked+"/migrate")
		holds(t, exits(t, 0, home, unpacked+"/migrate", "version")+read(t, unpacked+"/plugin.yaml"), "migrate v0.7.0", "version: 0.7.0")
		holds(t, read(t, unpacked+"/completions/migrate.zsh")+read(t, unpacked+"/docs/rules.md"), "#compdef migrate")
		exits(t, 0, home, "helm", "plugin", "install", unpacked)
		converts(t, "helm", "migrate")
	})
}

// strip returns the release configuration for this platform alone, without the two settings that would compile every
// dependency again.
func strip(t *testing.T, clone string) string {
	t.Helper()
	text, name := read(t, clone+"/.goreleaser.yaml"), filepath.Join(t.TempDir(), "goreleaser.yaml")
	for old, replacement := range map[string]string{
		"[linux, darwin, windows]": "[" + runtime.GOOS + "]", "[amd64, arm64]": "[" + runtime.GOARCH + "]", "[CGO_ENABLED=0]": "[]", "[-trimpath]": "[]",
	} {
		holds(t, text, old)
		text = strings.Replace(text, old, replacement, 1)
	}
	write(t, name, text)
	return name
}
