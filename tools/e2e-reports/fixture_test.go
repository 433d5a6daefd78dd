//go:build e2e

// Package e2e tries the built program's reports and packages with the programs that read them. It is a module of its
// own, so that their libraries stay out of the product's.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

var (
	project, _ = filepath.Abs("../..")
	binary     = filepath.Join(project, "bin", "migrate")
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// exits runs a program in a folder, checks its exit code, and returns its stdout.
func exits(t *testing.T, want int, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if exit := new(exec.ExitError); !errors.As(err, &exit) {
		check(t, err)
	}
	if got := cmd.ProcessState.ExitCode(); got != want {
		t.Fatalf("%q exits %d, want %d\n%s%s", args, got, want, out, &stderr)
	}
	return string(out)
}

func write(t *testing.T, name, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(name), 0o750))
	check(t, os.WriteFile(name, []byte(text), 0o600))
}

func read(t *testing.T, name string) string {
	t.Helper()
	raw, err := os.ReadFile(name)
	check(t, err)
	return string(raw)
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in\n%s", part, text)
		}
	}
}

func release(namespace, name, more string) string {
	return fmt.Sprintf(`apiVersion: helm.fluxcd.io/v1
kind: HelmRelease
metadata:
  name: %s
  namespace: %s
spec:
  helmVersion: v3
  chart:
    repository: https://charts.example.com
    name: app
    version: 1.0.0
%s`, strconv.Quote(name), namespace, more)
}

const (
	hostile = "<script>alert(1)</script> `a` | <img src=x> [b](c) @d\n::error::e\x1b[31m"
	fromURL = "  valuesFrom:\n  - externalSourceRef: {url: \"https://example.com/v.yaml\"}\n"
)

// awkward returns a repository with markup in a name, a key, a value and a path.
func awkward(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, ".migrate.yaml"), "clusters: {prod: [.]}\n")
	write(t, filepath.Join(dir, "name.yaml"), release("shop", hostile, fromURL))
	write(t, filepath.Join(dir, "<b>`a`|\n::error::.yaml"), release("shop", "web",
		"  "+strconv.Quote(hostile)+": 1\n  values:\n    password: hunter2\n    text: |\n      ```\n      </script><script>alert(1)</script>\n      ::error::f\n"))
	write(t, filepath.Join(dir, "mail.yaml"), release("office", "mail", ""))
	return dir
}

// checkout returns a Git repository whose last commit adds a release.
func checkout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	exits(t, 0, dir, "git", "init", "-q")
	for _, name := range []string{"old", "new"} {
		write(t, filepath.Join(dir, "my apps", name+".yaml"), release("shop", name, ""))
		exits(t, 0, dir, "git", "add", ".")
		exits(t, 0, dir, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", name)
	}
	return dir
}
