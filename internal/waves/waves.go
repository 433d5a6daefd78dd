// Package waves converts a repository for some of its clusters, and leaves what the others build as it is.
//
// The stages of a plan know nothing of waves. Each run recovers the tree as it would be had no cluster moved
// (recover.go), has that converted whole, and carries people's edits over (edits.go). Clusters that were converted
// with the same options are one side, and those that were not converted are the legacy side (sides.go). The sides'
// trees are then laid out as one (layout.go): a file stays in its place for the first side that reads it, and a later
// side that needs it otherwise gets a fork. The result is built and compared (check.go). Once one side is left, its
// tree is the result, which is therefore one whole conversion.
//
// What a later run needs to recover the tree is in one file (lock.go). The package reads no disk.
package waves

import (
	"errors"
	"maps"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// Conversion is the changes that convert a tree, with their report.
type Conversion struct {
	Changes []tree.Change
	Report  *report.Report
	// KeptFluxV1 is true if --remove-flux-v1 was refused.
	KeptFluxV1 bool
}

// Converter converts a repository whole, with the options that it holds.
type Converter func(*inventory.Repository) (Conversion, error)

// Applies reports whether a run leaves out some cluster, or goes on from one that did.
func Applies(repo *inventory.Repository) bool {
	leftOut := func(c *inventory.Cluster) bool { return !repo.IsFor(c) }
	return Begun(repo.Tree) || slices.ContainsFunc(repo.DeployedClusters(), leftOut)
}

// Begun reports whether only some clusters of a tree have moved.
func Begun(t *tree.Tree) bool { return t.IsFile(LockFile) }

// wave is one run.
type wave struct {
	// disk is the repository as it is, and legacy as it would be had no cluster moved.
	disk, legacy *inventory.Repository
	lock         *lock
	copies       []*fileCopy
	// sides are ordered from the least converted, which may be the legacy one, to the most.
	sides []*side
	// selected holds the names of the clusters that the run is for.
	selected map[string]bool
	// admitted names the clusters that were added since the last wave, and build from converted files.
	admitted []string
	// behind holds the legacy files that have changed since their copies were converted.
	behind   []string
	findings []report.Finding
}

// Plan converts the clusters that --for-cluster names, or else all of them. If that would change what another cluster
// builds, it returns no change and a blocker.
func Plan(disk *inventory.Repository, convert Converter) (Conversion, error) {
	if disk.Stream {
		return Conversion{}, errors.New("--for-cluster needs the whole repository; run it in a checkout, with a PATH")
	}
	w := &wave{disk: disk}
	for _, step := range []func() error{w.recover, w.formSides} {
		if err := step(); err != nil {
			return Conversion{}, err
		}
	}
	for _, s := range w.converted() {
		if err := w.convert(s, convert); err != nil {
			return Conversion{}, err
		}
	}
	w.checkForks()
	w.takeInUnchanged()
	l, err := w.layOut()
	if err != nil {
		return Conversion{}, err
	}
	changes, err := w.changes(l)
	if err != nil {
		return Conversion{}, err
	}
	mixed := w.legacy.Later(disk.Tree.With(changes))
	w.check(l, mixed)
	if rules.Blocks(w.findings) {
		return Conversion{Report: w.report(l, nil, mixed)}, nil
	}
	return Conversion{Changes: changes, Report: w.report(l, changes, mixed)}, nil
}

// changes returns what turns the tree on disk into the layout, with its lock.
func (w *wave) changes(l *layout) (changes []tree.Change, err error) {
	files := l.files()
	files[LockFile] = nil
	if !l.joined {
		if files[LockFile], err = w.newLock(l).print(); err != nil {
			return nil, err
		}
	}
	for _, c := range w.copies {
		if _, laidOut := files[c.Path]; !laidOut {
			files[c.Path] = fileAt(w.legacy.Tree, c.Path)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !holds(w.disk.Tree, name, files[name]) {
			changes = append(changes, change(name, files[name]))
		}
	}
	return changes, nil
}
