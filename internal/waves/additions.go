package waves

import (
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// What people add or delete between waves has no entry in the lock that says how it looks in the legacy tree. This file
// works that out for clusters, kustomizations and whole folders.

// admitClusters puts each new cluster that builds from converted files on their side, as if a wave had moved it.
func (w *wave) admitClusters(read readers) {
	isLocked := func(o *inventory.Overlay) bool {
		return slices.ContainsFunc(w.lock.Files, func(f lockedFile) bool { return f.Path == o.Root.File.Path })
	}
	for _, c := range w.disk.DeployedClusters() {
		// A cluster that is only assumed may be a moved one under another name.
		isNew := c.IsKnown() || (len(c.Overlays) > 0 && !slices.ContainsFunc(c.Overlays, isLocked))
		isItsLegacy := func(o *inventory.Object) bool { return fluxapi.IsLegacy(o.ID) && slices.Contains(o.Clusters, c) }
		if !isNew || w.lock.sideOf(c.Name).Name != legacySide || slices.ContainsFunc(w.disk.Objects, isItsLegacy) {
			continue
		}
		files := subset.Where(w.lock.Files, func(f lockedFile) bool { return slices.Contains(read[f.Path], c.Name) })
		readsAll := func(side string) bool {
			return !slices.ContainsFunc(files, func(f lockedFile) bool { return !slices.Contains(f.Sides, side) })
		}
		i := slices.IndexFunc(w.lock.Sides, func(s lockedSide) bool { return readsAll(s.Name) })
		if i >= 0 && !readsAll(legacySide) {
			w.lock.Sides[i].Clusters = append(w.lock.Sides[i].Clusters, c.Name)
			w.admitted = append(w.admitted, c.Name)
		}
	}
}

// placeKustomizations gives a legacy form to each kustomization that the lock does not know, and that has come to
// list what only Flux v2 has. It reports whether there is one.
func (w *wave) placeKustomizations(read readers, legacyTree *tree.Tree) (found bool) {
	byPath := map[string]*fileCopy{}
	for _, c := range w.copies {
		byPath[c.Path] = c
	}
	isAdded := func(name string) bool { return byPath[name] != nil && byPath[name].isAdded() }
	listsAdded := func(k *overlay.Kustomization) bool { return slices.ContainsFunc(k.Files(), isAdded) }
	var inLegacy readers
	for _, k := range w.disk.Graph.All {
		name, c := k.File.Path, byPath[k.File.Path]
		sides := w.sidesOf(read[name])
		isNew := !slices.ContainsFunc(read[name], func(cluster string) bool { return !slices.Contains(w.admitted, cluster) })
		switch {
		case len(sides) == 0, slices.Contains(sides, legacySide):
			continue
		case c != nil && (!isNew || !c.isAdded() || c.Of != ""):
			continue
		case c == nil && !isNew && !slices.ContainsFunc(k.Reach(), listsAdded):
			continue
		case c == nil:
			c = &fileCopy{lockedFile: lockedFile{Path: name, Sides: sides}, now: k.File}
			w.copies = append(w.copies, c)
		}
		found = true
		if inLegacy == nil {
			inLegacy = readersOf(w.disk.Later(legacyTree))
		}
		if !isNew && !overlaps(inLegacy[name], read[name]) { // Only an edit includes it, so the legacy tree goes without.
			continue
		}
		legacy := withoutEntries(c.now, func(entry *manifest.Node) bool {
			named := false
			manifest.Walk(entry, func(n *manifest.Node) { named = named || isAdded(path.Join(k.Dir, n.Value)) })
			// A new cluster's patches are written for converted releases.
			return named || (isNew && !isResource(k, entry) && strings.Contains(manifest.Encode(entry), fluxapi.HelmRelease))
		})
		c.Before, c.Legacy, c.Planned = textOf(legacy), digest(legacy), digest(legacy)
	}
	return found
}

func isResource(k *overlay.Kustomization, entry *manifest.Node) bool {
	return slices.ContainsFunc(k.List("resources"), func(item *manifest.Node) bool { return item.Value == entry.Value })
}

// withoutEntries returns a kustomization with some items taken out of its lists. One that cannot be edited stays whole.
func withoutEntries(f *manifest.File, goes func(*manifest.Node) bool) *manifest.File {
	if len(f.Docs) == 0 {
		return f
	}
	draft := f.Edit()
	root := draft.Node(f.Docs[0])
	for _, field := range manifest.Fields(f.Docs[0]) {
		if !slices.ContainsFunc(manifest.Items(field.Value), goes) {
			continue
		}
		list := manifest.Open(root, field.Key.Value)
		if list.Content = slices.DeleteFunc(list.Content, goes); len(list.Content) == 0 {
			manifest.Take(root, field.Key.Value)
		}
	}
	result, problems := draft.Result()
	if problems != nil {
		return f
	}
	return result
}

// forgetDeletedFolders drops the legacy text of each folder that was deleted along with its cluster. No converted side
// would read such a folder, so nothing would keep it deleted.
func (w *wave) forgetDeletedFolders() {
	var synced, gone []string
	for _, c := range w.disk.KnownClusters() {
		synced = append(synced, c.Paths...)
	}
	needed := map[string]bool{}
	for _, c := range w.copies {
		needed[c.origin()] = needed[c.origin()] || c.now != nil
		dir := path.Dir(c.Path)
		if c.now == nil && c.edited() && c.Of == "" && dir != "." && !w.disk.Tree.Exists(dir) && !tree.WithinAny(dir, synced) {
			gone = append(gone, dir)
		}
	}
	for _, c := range w.copies {
		if tree.WithinAny(c.Path, gone) && !needed[c.Path] {
			c.Before = nil
		}
	}
}
