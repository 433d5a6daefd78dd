package releases

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
)

// convertedID is the type of a converted release.
func convertedID(target fluxapi.Target) manifest.ID {
	return manifest.ID{APIVersion: target.APIVersion(fluxapi.HelmRelease), Kind: fluxapi.HelmRelease}
}

// selection is what one patch changes.
type selection struct {
	converting []*release
	// staying holds what it must go on changing as it is. remote is true if that may include what was not read.
	staying []*inventory.Object
	remote  bool
}

func (s selection) keepsOld() bool { return len(s.staying) > 0 || s.remote }

func selectionOf(x *index, patch *overlay.Patch) selection {
	var found selection
	objects := slices.Clone(x.hits[patch])
	for _, r := range x.removals[patch] {
		objects = append(objects, r.Object)
	}
	for _, o := range objects {
		if x.converts(o) {
			found.converting = append(found.converting, x.byObject[o])
		} else {
			found.staying = append(found.staying, o)
		}
	}
	name := manifest.Str(patch.Target, "name")
	if patch.Target != nil && (name == "" || regexp.QuoteMeta(name) != name || len(objects) == 0) {
		unread := func(k *overlay.Kustomization) bool { return k.HasGap(overlay.Remote, overlay.Missing) }
		found.remote = unread(patch.Owner) || (patch.Owner.IsComponent() && slices.ContainsFunc(patch.Owner.Users, unread))
	}
	return found
}

// retarget makes an entry select the converted releases. If copied is not nil, it gives the patch that they get.
func (w *documentWriter) retarget(patch *overlay.Patch, found selection, copied func(*overlay.Patch) manifest.Field) {
	selectsBoth := overlay.SelectsType(patch.Target, convertedID(w.target))
	names := narrowedNames(patch, found, copied != nil, selectsBoth)
	if copied == nil && selectsBoth && names == "" {
		return
	}
	d := w.editor.Draft(patch.Entry.File, objectsOf(found.converting)...)
	entry := d.Node(manifest.Resolve(patch.Entry.Node))
	manifest.Unmerge(entry)
	if found.keepsOld() {
		groups := legacyGroups(found)
		if patch.Field == overlay.FieldTransformers || (selectsBoth && groups == "") {
			cannotSplit(patch, found.converting)
			return
		}
		list := d.Node(manifest.Get(patch.Owner.Node, patch.Owner.Key(patch.Field)))
		old := entry
		entry = manifest.Expand(old)
		list.Content = slices.Insert(list.Content, slices.Index(list.Content, d.Node(patch.Entry.Node))+1, entry)
		if selectsBoth {
			setGroup(manifest.Open(old, "target"), groups)
		}
	}
	target := manifest.Open(entry, "target")
	target.Anchor = ""
	selectConverted(w.target, target, found.keepsOld())
	if names != "" {
		manifest.Set(target, "name", manifest.String(names))
	}
	if copied != nil {
		manifest.Take(entry, "path")
		manifest.Take(entry, "patch")
		manifest.Insert(entry, len(entry.Content)/2, copied(patch))
	}
}

// legacyGroups returns a pattern for the groups of what stays, or "" if that is not all legacy releases.
func legacyGroups(found selection) string {
	groups := map[string]bool{}
	for _, o := range found.staying {
		if !fluxapi.IsLegacy(o.ID) {
			return ""
		}
		groups[o.ID.Group()] = true
	}
	for _, api := range fluxapi.LegacyAPIs {
		if found.remote {
			groups[api.Group] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(groups)), "|")
}

func setGroup(selector *manifest.Node, group string) {
	selector.Anchor = ""
	if manifest.Index(selector, "group") < 0 {
		manifest.Insert(selector, 0, manifest.StringPair("group", group))
	}
	manifest.Set(selector, "group", manifest.String(group))
}

// selectConverted changes a selector's group, version and kind to those of a converted release. If alone, it fits no legacy one.
func selectConverted(target fluxapi.Target, selector *manifest.Node, alone bool) {
	id := convertedID(target)
	if group := manifest.Str(selector, "group"); alone || !overlay.Matches(group, id.Group()) {
		setGroup(selector, id.Group())
	}
	for key, value := range map[string]string{"version": id.Version(), "kind": id.Kind} {
		if !overlay.Matches(manifest.Str(selector, key), value) {
			manifest.Set(selector, key, manifest.String(value))
		}
	}
}

// narrowedNames returns a pattern for the names of the converted releases, if the new target would otherwise select a
// release that the old one did not, now or once that converts.
func narrowedNames(patch *overlay.Patch, found selection, split, selectsBoth bool) string {
	hit, overlays := map[*inventory.Object]bool{}, map[*inventory.Overlay]bool{}
	for _, r := range found.converting {
		hit[r.Object], overlays[r.Overlay] = true, true
	}
	for _, o := range found.staying {
		overlays[o.Overlay] = true
	}
	getsSecondEntry := found.keepsOld() && (split || !selectsBoth)
	pattern, needed := manifest.Str(patch.Target, "name"), false
	if pattern != "" && regexp.QuoteMeta(pattern) == pattern {
		return ""
	}
	var lastType manifest.ID // Nearly all releases are of one type.
	selectsType := false
	for o := range overlays {
		needed = needed || slices.ContainsFunc(o.Objects, func(other *inventory.Object) bool {
			if own := (manifest.ID{APIVersion: other.ID.APIVersion, Kind: other.ID.Kind}); own != lastType {
				lastType, selectsType = own, overlay.SelectsType(patch.Target, own)
			}
			if (selectsType && !getsSecondEntry) || hit[other] || other.Origin.File == nil || !other.IsRelease() {
				return false
			}
			patchedTwice := getsSecondEntry && fluxapi.IsRelease(other.ID) && slices.Contains(found.staying, other)
			return (!selectsType || patchedTwice) && sees(patch.Owner, other) &&
				(overlay.Matches(pattern, other.ID.Name) || overlay.Matches(pattern, manifest.IDOf(other.Origin.Node).Name))
		})
	}
	if !needed {
		return ""
	}
	names := map[string]bool{}
	for _, r := range found.converting {
		name := r.documents[0].id.Name
		for _, doc := range r.documents {
			if doc.step.Patch == patch {
				name = r.idAt(doc.step.Order).Name
			}
		}
		names[regexp.QuoteMeta(name)] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(names)), "|")
}

// sees reports whether a kustomization's patches and replacements can reach an object.
func sees(k *overlay.Kustomization, o *inventory.Object) bool {
	if o.Built == nil {
		return false
	}
	for l := o.Built.Layer; l != nil; l = l.Parent {
		if l.Kustomization == k || (k.IsComponent() && slices.Contains(k.Users, l.Kustomization)) {
			return true
		}
	}
	return false
}

// retargetRemovals converts the patches that delete a converted release from some overlay.
func (w *documentWriter) retargetRemovals() {
	for _, k := range w.repo.Graph.All {
		for _, patch := range k.Patches {
			if len(w.index.removals[patch]) == 0 {
				continue
			}
			found := selectionOf(w.index, patch)
			if len(found.converting) == 0 {
				continue
			}
			if patch.Target == nil || !found.keepsOld() {
				d := w.editor.PatchDraft(patch.Body, objectsOf(found.converting)...)
				rewriteEnvelope(w.target, d, d.Node(patch.Body.Node))
			}
			if patch.Target != nil {
				w.retarget(patch, found, nil)
			}
		}
	}
}
