package waves

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/merge"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// fileCopy is a file on disk that is not, or not only, a part of the legacy tree: one that a wave wrote, or that people
// have added for clusters that have moved.
type fileCopy struct {
	lockedFile
	// now is the file as it is, with no path pointed at a fork.
	now *manifest.File
}

// isAdded reports whether the copy is no conversion, and has no legacy form.
func (c *fileCopy) isAdded() bool { return c.Legacy == "" && c.Planned == "" && c.now != nil }

// edited reports whether the copy differs from the conversion from which it came.
func (c *fileCopy) edited() bool { return digest(c.now) != c.Planned }

// isAsWritten reports whether outside facts account for all that differs.
func (c *fileCopy) isAsWritten() bool { return c.Written != "" && digest(c.now) == c.Written }

// planned returns the conversion from which the copy came. It is nil for a fork's copy of a file that did not change.
func (c *fileCopy) planned() *manifest.File {
	if c.Planned == c.Legacy {
		return c.Before.file(c.origin())
	}
	return c.After.file(c.origin())
}

// recover reads the legacy tree out of the one on disk.
func (w *wave) recover() (err error) {
	if w.lock, err = readLock(w.disk.Tree); err != nil {
		return err
	}
	w.legacy = w.disk
	if !Begun(w.disk.Tree) && w.disk.Live == nil {
		return nil
	}
	read := readersOf(w.disk)
	w.admitClusters(read)
	if err := w.findCopies(read); err != nil {
		return err
	}
	w.forgetDeletedFolders()
	if err := w.readLegacy(read); err != nil {
		return err
	}
	for _, s := range w.lock.Sides {
		for _, name := range s.Clusters {
			if !slices.Contains(inventory.Names(w.legacy.Clusters), name) && !slices.Contains(w.admitted, name) {
				return fmt.Errorf("%s says that the cluster %q has moved, and there is no such cluster; "+
					"give it the name that it has in %s now, or delete that line if it is gone", LockFile, name, config.FileName)
			}
		}
	}
	return nil
}

// readLegacy puts each copy's legacy form in its place, with the edits that belong there.
func (w *wave) readLegacy(read readers) (err error) {
	var edits []*fileCopy
	for _, c := range subset.Where(w.copies, w.editsLegacy) {
		edits = append(edits, c.takeLegacyEdits())
	}
	t := w.carry(w.unconverted(), edits)
	if w.placeKustomizations(read, t) {
		t = w.carry(w.unconverted(), edits) // The report lists a conflict only once.
	}
	w.legacy, err = w.disk.Reread(t, w.disk.Config)
	return err
}

func (w *wave) unconverted() *tree.Tree {
	changes := []tree.Change{{Path: LockFile}}
	for _, c := range w.copies {
		changes = append(changes, change(c.Path, c.Before.file(c.Path)))
	}
	return w.disk.Tree.With(changes)
}

func (w *wave) findCopies(read readers) error {
	t, locked := w.disk.Tree, map[string]bool{}
	files := slices.Clone(w.lock.Files)
	for _, f := range files {
		locked[f.Path] = true
	}
	for _, name := range t.Files() {
		if f := w.lock.forkOf(name); f != nil && !locked[name] {
			files = append(files, lockedFile{Path: name, Of: w.lock.unforked(name), Sides: f.Sides})
		} else if !locked[name] {
			files = append(files, w.added(name, read[name])...)
		}
	}
	for _, f := range files {
		c := &fileCopy{lockedFile: f, now: fileAt(t, f.Path)}
		if c.now != nil && overlay.IsKustomization(f.Path) {
			var err error
			if c.now, _, err = respell(c.now, func(name string) string { return w.unspelled(f, name) }); err != nil {
				return err
			}
		}
		w.copies = append(w.copies, c)
	}
	return nil
}

// added returns an entry for a file that the lock does not name, if it cannot be in the legacy tree as it is.
func (w *wave) added(name string, clusters []string) []lockedFile {
	sides := w.sidesOf(clusters)
	switch {
	case len(sides) == 0:
		return nil
	case overlay.IsKustomization(name) && w.namesFork(w.disk.Tree.Parse(name)):
	case slices.Contains(sides, legacySide) || !mentionsFluxV2(w.disk.Tree, name):
		return nil
	}
	return []lockedFile{{Path: name, Sides: sides}}
}

// sidesOf returns the names of the sides on which some clusters have been.
func (w *wave) sidesOf(clusters []string) (sides []string) {
	for _, cluster := range clusters {
		sides = append(sides, w.lock.sideOf(cluster).Name)
	}
	return subset.SortedSet(sides)
}

func (w *wave) namesFork(f *manifest.File) bool {
	return slices.ContainsFunc(overlay.Paths(f), func(p overlay.Path) bool {
		return w.lock.forkOf(path.Join(path.Dir(f.Path), p.Name)) != nil
	})
}

func mentionsFluxV2(t *tree.Tree, name string) bool {
	raw, _ := t.Read(name) // What cannot be read mentions nothing.
	return strings.Contains(manifest.Text(raw), ".toolkit.fluxcd.io/")
}

// unspelled returns the name that a path in a kustomization would have if there were no forks.
func (w *wave) unspelled(f lockedFile, name string) string {
	if old, known := f.Respelled[name]; known {
		return old
	}
	target, dir := path.Join(path.Dir(f.Path), name), path.Dir(f.origin())
	if !w.disk.Tree.Exists(target) || path.Join(dir, name) == w.lock.unforked(target) {
		return name
	}
	return tree.Rel(dir, w.lock.unforked(target))
}

// editsLegacy reports whether an edit of a copy belongs in the legacy tree: a cluster that has not moved reads it, or
// it concerns a legacy release of one that has, which is to be converted still.
func (w *wave) editsLegacy(c *fileCopy) bool {
	switch {
	case slices.Contains(c.Sides, legacySide):
		return true
	case c.now == nil || !c.edited() || c.Of != "" || c.isAsWritten():
		return false
	case overlay.IsKustomization(c.Path):
		return w.listsNewLegacy(c)
	}
	was := legacyDocuments(c.planned())
	return slices.ContainsFunc(legacyDocuments(c.now), func(doc *manifest.Node) bool {
		return !slices.ContainsFunc(was, func(old *manifest.Node) bool { return manifest.Equal(old, doc) })
	})
}

// takeLegacyEdits returns the copy with only the edits that belong in the legacy tree, and leaves it the others. In a
// converted file, the former are those of its legacy releases.
func (c *fileCopy) takeLegacyEdits() *fileCopy {
	planned := c.planned()
	if slices.Contains(c.Sides, legacySide) || overlay.IsKustomization(c.Path) || planned == nil {
		return c
	}
	undo := func(legacy bool) (*manifest.File, []merge.Conflict) {
		isPart := func(id manifest.ID) bool { return fluxapi.IsLegacy(id) == legacy }
		return merge.File(c.Path, merge.Part(c.now, isPart), merge.Part(planned, isPart), c.now)
	}
	forLegacy, conflicts := undo(false)
	forSide, more := undo(true)
	if len(conflicts)+len(more) > 0 {
		return c
	}
	c.now = forSide
	return &fileCopy{lockedFile: c.lockedFile, now: forLegacy}
}

func legacyDocuments(f *manifest.File) []*manifest.Node {
	if f == nil {
		return nil
	}
	return subset.Where(f.Docs, func(doc *manifest.Node) bool { return fluxapi.IsLegacy(manifest.IDOf(doc)) })
}

// listsNewLegacy reports whether a kustomization has gained a file or base with a legacy release.
func (w *wave) listsNewLegacy(c *fileCopy) bool {
	listed := map[string]bool{}
	if planned := c.planned(); planned != nil {
		for _, p := range overlay.Paths(planned) {
			listed[p.Name] = true
		}
	}
	var files []string
	for _, p := range subset.Where(overlay.Paths(c.now), func(p overlay.Path) bool { return !listed[p.Name] }) {
		name := path.Join(path.Dir(c.Path), p.Name)
		files = append(files, name)
		if base := w.disk.Graph.At(name); base != nil {
			for _, k := range base.Reach() {
				files = append(files, k.Files()...)
			}
		}
	}
	return slices.ContainsFunc(files, func(name string) bool { return len(legacyDocuments(w.disk.Tree.Parse(name))) > 0 })
}
