package tree

import (
	"slices"
	"testing"

	"fluxmigrate/internal/manifest"
)

func TestResolveStaysInTheTree(t *testing.T) {
	tree := InMemory(map[string][]byte{"base/a.yaml": nil}, map[string]string{
		"prod/base": "../base", "chain": "prod/base/a.yaml", "up": "../x", "absolute": "/etc", "loop": "loop",
	})
	for name, want := range map[string]string{
		"./base//a.yaml": "base/a.yaml", "prod/base/a.yaml": "base/a.yaml", "chain": "base/a.yaml", "missing": "missing",
		"../x": "", "up": "", "absolute/hosts": "", "loop": "",
	} {
		if got, inside := tree.Resolve(name); got != want || inside != (want != "") {
			t.Errorf("%s: got %q, %t, want %q", name, got, inside, want)
		}
	}
}

func TestWithLeavesTheOriginalAsItIs(t *testing.T) {
	before := Lazy("checkout", map[string]func() ([]byte, error){"a.yaml": nil}, nil)
	after := before.With([]Change{{Path: "a.yaml"}, {Path: "new/b.yaml", After: manifest.Parse("new/b.yaml", []byte("b: 1\n"))}})
	if !slices.Equal(before.Files(), []string{"a.yaml"}) || before.IsDir("new") {
		t.Errorf("the original has %v", before.Files())
	}
	if !slices.Equal(after.Files(), []string{"new/b.yaml"}) || !after.IsDir("new") {
		t.Errorf("the result has %v", after.Files())
	}
	if after.Dir() != "" {
		t.Error("a tree that is not on disk must not be taken for one that can be written")
	}
}

func TestPaths(t *testing.T) {
	if !Within("a/b", "a") || !Within("a", "a") || !Within("a", ".") || Within("ab", "a") {
		t.Error("Within must compare whole names")
	}
	for _, tc := range []struct{ got, want string }{
		{CommonDir(nil), "."},
		{CommonDir([]string{"a/b/x", "a/bc/y"}), "a"},
		{CommonDir([]string{"a/x", "y"}), "."},
		{Rel("a/b", "a/c/x"), "../c/x"},
		{Rel(".", "a/x"), "a/x"},
		{Rel("a", "a"), "."},
	} {
		if tc.got != tc.want {
			t.Errorf("got %s, want %s", tc.got, tc.want)
		}
	}
}

func TestIsIgnoredReadsEachFoldersRules(t *testing.T) {
	tree := InMemory(map[string][]byte{".gitignore": []byte("# x\r\n*.tmp\r\n"), "a/.gitignore": []byte("!keep.tmp\nlocal\n")}, nil)
	for name, want := range map[string]bool{"x.tmp": true, "a/x.tmp": true, "a/keep.tmp": false, "a/local": true, "local": false} {
		if tree.IsIgnored(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}
