package review

import (
	"cmp"
	"slices"

	"fluxmigrate/internal/audit"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/migrated"
	"fluxmigrate/internal/overlay"
)

// checkRemoved tells the releases that a change takes away from those that it only fails to define. gone are those with no
// later form. One whose later form no cluster applies is taken away too.
func (c *Change) checkRemoved(gone, arrived []*inventory.Object) {
	for _, is := range arrived {
		if was := c.earlier[is]; was != nil && c.before.IsDeployed(was) && !c.after.IsDeployed(is) {
			gone = append(gone, was)
		}
	}
	for _, was := range gone {
		if !c.before.WithinPaths(was) || !c.before.MatchesSelect(was) || !c.before.IsForAny(was.Clusters) {
			continue
		}
		if doc := c.remainsOf(was); doc != nil {
			f := audit.Invalid.At(was.File(), doc.Line, "the release %s has lost its apiVersion or its kind", was.Key())
			f.Remedy = "Put the line back, or delete the whole document."
			c.broken = append(c.broken, migrated.Finding{Finding: f})
		} else if !c.isHidden(was) {
			c.removed = append(c.removed, was.Key()+" in "+cmp.Or(was.OverlayDir(), was.File()))
		}
	}
	slices.Sort(c.removed)
}

// remainsOf returns the document that still has an earlier release's name in its file, and is no object. It may be nil.
func (c *Change) remainsOf(was *inventory.Object) *manifest.Node {
	f := c.after.Tree.Parse(was.File())
	if f == nil || !c.changed(f.Path) {
		return nil
	}
	for _, doc := range f.Docs {
		id := manifest.IDOf(doc)
		if id.Name == manifest.IDOf(was.Origin.Node).Name && (id.APIVersion == "" || id.Kind == "") {
			return doc
		}
	}
	return nil
}

// isHidden reports whether an earlier release may be missing only because a file or an overlay is broken.
func (c *Change) isHidden(was *inventory.Object) bool {
	if f := c.after.Tree.Parse(was.File()); f != nil && f.Err != nil {
		return true
	}
	return was.Overlay != nil && slices.ContainsFunc(c.after.Overlays, func(is *inventory.Overlay) bool {
		return is.Root.Dir == was.Overlay.Root.Dir && (is.Failed || is.Root.HasGap(overlay.Missing))
	})
}
