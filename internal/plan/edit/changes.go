package edit

import (
	"maps"
	"slices"
	"strings"

	"fluxmigrate/internal/tree"
)

// Merge returns some changes with later ones on top, in the order of their paths.
func Merge(earlier, later []tree.Change) []tree.Change {
	byPath := map[string]tree.Change{}
	for _, c := range slices.Concat(earlier, later) {
		byPath[c.Path] = c
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b tree.Change) int { return strings.Compare(a.Path, b.Path) })
}
