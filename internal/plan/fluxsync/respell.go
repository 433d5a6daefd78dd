package fluxsync

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/kubetypes"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/subset"
)

// respell edits the manifests and patches that Kustomize would refuse, or read otherwise than fluxd did. The releases
// have had that done. The model of the sync reports what is left.
func (s *stage) respell(clusters []*inventory.Cluster) {
	var notes findings
	editor, done := edit.New(s.now.Tree), map[*manifest.Node]bool{}
	isSynced := map[*inventory.Cluster]bool{}
	for _, c := range clusters {
		isSynced[c] = true
	}
	for _, o := range s.now.Objects {
		synced := slices.ContainsFunc(o.Clusters, func(c *inventory.Cluster) bool { return isSynced[c] })
		if !synced || o.ID.APIVersion == "" || fluxapi.IsLegacy(o.ID) || !s.now.ReadAsYAML11(o) {
			continue
		}
		for _, d := range o.Documents() {
			if done[d.Node] || manifest.ReadsAlike(d.Node) || edit.IsEncrypted(d.File) || !s.now.Selects(d.File.Path) {
				continue
			}
			done[d.Node] = true
			if len(kubetypes.TextReadAsBoolean(d.Node)) == 0 { // fluxd never applied such a document, so it has no meaning to keep.
				notes = append(notes, respellDocument(editor, d)...)
			}
		}
	}
	bare := withBarePatches(s.now, clusters)
	for _, k := range bare {
		editor.RespellBarePatches(k)
	}
	if s.commit(editor, intent{}) == "" {
		for _, k := range bare {
			s.respelled[k.File.Path] = true
		}
		s.findings = append(s.findings, notes...)
		for _, f := range subset.Where(notes, releases.RepeatedKey.Raised) {
			s.deduplicated[f.File] = true
		}
	}
}

// withBarePatches returns the kustomizations of some clusters that have strings under `patches`, and that may be edited.
func withBarePatches(repo *inventory.Repository, clusters []*inventory.Cluster) (found []*overlay.Kustomization) {
	for _, c := range clusters {
		for _, o := range c.Overlays {
			for _, k := range o.Root.Reach() {
				editable := repo.Selects(k.File.Path) && !repo.IsReadOnly(k.File.Path)
				if editable && len(k.BarePatches()) > 0 && !slices.Contains(found, k) {
					found = append(found, k)
				}
			}
		}
	}
	return found
}

func draftOf(editor *edit.Editor, d inventory.Document) *manifest.Draft {
	if d.Patch != nil {
		return editor.PatchDraft(d.Patch)
	}
	return editor.Draft(d.File)
}

func respellDocument(editor *edit.Editor, d inventory.Document) (notes findings) {
	draft := draftOf(editor, d)
	dialect := manifest.Respell(draft.Node(d.Node))
	for _, n := range dialect.Respelled {
		change := "a date or key is quoted"
		if n.Tag == "!!bool" {
			change = "a word becomes true or false"
		}
		notes.add(releases.Respelled.At(d.File.Path, d.Line(n), "%s", change))
	}
	for _, f := range dialect.Overridden {
		draft.Disable(f.Key)
		notes.add(releases.RepeatedKey.At(d.File.Path, d.Line(f.Key), "%q is set again further down", f.Key.Value))
	}
	return notes
}
