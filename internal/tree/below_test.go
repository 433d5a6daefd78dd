package tree

import (
	"slices"
	"testing"
)

func TestFilesBelowAFolderAreThoseOfThatStateOfTheTree(t *testing.T) {
	before := InMemory(map[string][]byte{"a/b": nil, "a/c/d": nil, "a-b/e": nil, "a.yaml": nil, "a0/f": nil}, nil)
	if got := before.FilesBelow("a"); !slices.Equal(got, []string{"a/b", "a/c/d"}) {
		t.Errorf("got %v", got)
	}
	other := InMemory(map[string][]byte{"a/g": nil}, nil)
	other.nested = []string{"a"}
	for name, later := range map[string]*Tree{"Adding": before.Adding(other, []string{"a/g"}), "WithNestedOf": before.WithNestedOf(other)} {
		if got := later.FilesBelow("a"); !slices.Equal(got, []string{"a/b", "a/c/d", "a/g"}) {
			t.Errorf("after %s: %v", name, got)
		}
	}
	if got := before.With([]Change{{Path: "a/b"}}).FilesBelow("a"); !slices.Equal(got, []string{"a/c/d"}) {
		t.Errorf("after a deletion: %v", got)
	}
}
