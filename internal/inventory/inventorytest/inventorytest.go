// Package inventorytest makes repositories in memory for tests.
package inventorytest

import (
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/tree"
)

// Tree holds some texts under their paths.
func Tree(files map[string]string) *tree.Tree {
	contents := map[string][]byte{}
	for name, text := range files {
		contents[name] = []byte(text)
	}
	return tree.InMemory(contents, nil)
}

// Read reads the whole of such a tree, or fails the test.
func Read(tb testing.TB, c config.Config, files map[string]string) *inventory.Repository {
	tb.Helper()
	repo, err := inventory.New(Tree(files), c, []string{"."})
	if err != nil {
		tb.Fatal(err)
	}
	return repo
}
