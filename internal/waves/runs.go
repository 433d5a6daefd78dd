package waves

import (
	"cmp"
	"fmt"
	"slices"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// Run is the arguments of one `migrate convert --for-cluster`.
type Run struct {
	Flags config.Config
	Paths []string
}

// Runs returns what converts the clusters that have moved, or moved further, between two states of a repository. It
// returns none if all clusters have moved in the later one, or none has.
func Runs(before, after *tree.Tree) (runs []Run, err error) {
	earlier, err := readLock(before)
	if err != nil {
		return nil, err
	}
	later, err := readLock(after)
	if err != nil {
		return nil, err
	}
	var moved []lockedSide
	for _, s := range later.Sides {
		s.Clusters = slices.DeleteFunc(slices.Clone(s.Clusters), func(name string) bool {
			was := earlier.sideOf(name)
			return was.Name != legacySide && was.equal(s.recipe)
		})
		if len(s.Clusters) > 0 {
			moved = append(moved, s)
		}
	}
	if len(moved) == 0 { // The later state has at most brought forks up to date.
		moved = later.Sides
	}
	// Sides are numbered as they come, and their forks are named after them.
	slices.SortFunc(moved, func(a, b lockedSide) int { return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name)) })
	for _, s := range moved {
		flags, err := config.Parse(manifest.Parse(LockFile, []byte(s.Flags)))
		if err != nil {
			return nil, fmt.Errorf("%w; restore the file from Git", err)
		}
		flags.ForClusters = s.Clusters
		if len(s.Only) == 0 {
			runs = append(runs, Run{flags, []string{"."}})
		}
		for _, only := range s.Only {
			flags.Select = only.Select
			runs = append(runs, Run{flags, only.Paths})
		}
	}
	return runs, nil
}
