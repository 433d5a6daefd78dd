package waves

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// move takes a new file out of a folder that other sides sync too, and puts a copy in each of some others.
type move struct {
	file string
	to   []*place.Candidate
}

// relocate keeps a side's new files, such as those of sources, from the clusters of other sides. A file for which
// there is no other folder stays, and the check of the result reports it.
func (w *wave) relocate(s *side) *version {
	v := &version{
		side: s, planned: s.planned, written: s.written, repo: s.repo,
		origins: map[string]string{}, signatures: map[*overlay.Kustomization]string{},
	}
	var moves []move
	for _, name := range s.changed {
		if !w.legacy.Tree.IsFile(name) && s.repo.Tree.IsFile(name) && w.reachesOtherSide(s, name) {
			if to := s.ownFolders(name); len(to) > 0 {
				moves = append(moves, move{name, to})
			}
		}
	}
	if len(moves) > 0 {
		v.planned, v.written = v.move(s.planned, moves), v.move(s.written, moves)
		v.repo = s.repo.Later(v.move(s.repo.Tree, moves))
	}
	return v
}

// reachesOtherSide reports whether a cluster syncs a file's folder, though its side has the file otherwise or not at all.
func (w *wave) reachesOtherSide(s *side, name string) bool {
	return slices.ContainsFunc(w.legacy.Clusters, func(c *inventory.Cluster) bool {
		// An overlay that the side only includes is forked instead.
		builds := func(o *inventory.Overlay) bool {
			return o.Root.Dir == path.Dir(name) && slices.ContainsFunc(o.Clusters, s.has)
		}
		syncs := c.Scans(name) || slices.ContainsFunc(c.Overlays, builds)
		return syncs && !agree(w.sideOf(c.Name).repo.Tree, s.repo.Tree, name)
	})
}

// ownFolders returns folders that give a file's objects to the side's clusters that have them, and to no other
// cluster.
func (s *side) ownFolders(name string) []*place.Candidate {
	objects := subset.Where(s.repo.Objects, func(o *inventory.Object) bool { return o.Origin.File != nil && o.File() == name })
	var clusters []*inventory.Cluster
	var demands []*place.Demand
	for _, o := range objects {
		for _, c := range subset.Where(o.Clusters, s.has) {
			if !slices.Contains(clusters, c) {
				clusters, demands = append(clusters, c), append(demands, &place.Demand{Cluster: c, Overlay: ownOverlay(c)})
			}
		}
	}
	if len(demands) == 0 || tree.Within(name, inventory.SyncDir) {
		return nil
	}
	id := objects[0].ID
	if id != manifest.IDOf(objects[0].Origin.Node) { // The folder's own kustomization renames it.
		return nil
	}
	folders := place.Find(s.repo, func(*inventory.Object) bool { return false })
	candidates := slices.DeleteFunc(folders.Candidates(id, demands), func(c *place.Candidate) bool {
		return c.Dir == path.Dir(name) || slices.ContainsFunc(c.Routes, func(r place.Route) bool {
			getsFork := !s.has(r.Cluster) && r.Layer != nil && r.Layer.Parent != nil
			return !slices.Contains(clusters, r.Cluster) && !getsFork
		})
	})
	chosen, _ := place.Choose(candidates, demands, map[place.Slot]bool{})
	return chosen
}

// ownOverlay returns the first overlay that a cluster shares with no other, or else any, or nil.
func ownOverlay(c *inventory.Cluster) *inventory.Overlay {
	own := subset.Where(c.Overlays, func(o *inventory.Overlay) bool { return len(o.Clusters) == 1 })
	return cmp.Or(append(own, c.Overlays...)...)
}

// move makes the moves in one of the side's trees. Each copy is named after the folder that it is from.
func (v *version) move(t *tree.Tree, moves []move) *tree.Tree {
	editor, names := edit.New(t), edit.New(v.side.repo.Tree)
	graph := overlay.New(t, t.Files(), nil)
	for _, m := range moves {
		f := t.Parse(m.file)
		if f == nil {
			continue
		}
		editor.Delete(m.file)
		if k := graph.At(path.Dir(m.file)); k != nil {
			unlist(editor, k, path.Base(m.file))
		}
		stem := strings.TrimSuffix(path.Base(m.file), path.Ext(m.file))
		words := append([]string{stem, "of"}, edit.Words(path.Base(path.Dir(m.file)))...)
		for _, folder := range m.to {
			name := names.Create(path.Join(folder.Dir, strings.Join(words, "-")+path.Ext(m.file)), f).Path
			editor.Add(manifest.Parse(name, f.Bytes()))
			v.origins[name] = m.file
			if k := graph.At(folder.Dir); k != nil {
				editor.List(k, "resources", manifest.String(path.Base(name)))
			}
			for _, route := range subset.Where(folder.Routes, v.transforms) {
				k := graph.At(route.Overlay.Root.Dir)
				transformer := names.Create(path.Join(k.Dir, strings.Join(words, "-")+"-names.yaml"), f).Path
				editor.Add(manifest.Parse(transformer, []byte(keepNames(f))))
				editor.List(k, overlay.FieldTransformers, manifest.String(path.Base(transformer)))
				v.origins[transformer] = transformer
			}
		}
	}
	changes, _ := editor.Print() // An edit that cannot be printed is missed by the check of the result.
	return t.With(changes)
}

// transforms reports whether a route gives the side's objects another namespace, another name or more labels.
func (v *version) transforms(r place.Route) bool {
	for l := r.Layer; l != nil; l = l.Parent {
		for _, k := range l.Reach() {
			isLabelled := len(k.Spec.CommonLabels)+len(k.Spec.Labels) > 0 //nolint:staticcheck // People still use it.
			if isLabelled && (k == l.Kustomization || k.IsComponent()) {
				return v.has(r.Cluster)
			}
		}
	}
	return v.has(r.Cluster) && r.Rename(manifest.ID{}) != manifest.ID{}
}

// keepNames returns transformers that undo that for a file's objects. They run after all else in an overlay, so the
// cluster holds the objects as it will after the last wave.
func keepNames(f *manifest.File) string {
	const format = `---
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: %[1]s-%[4]s
target: {group: %[2]s, kind: %[3]s, name: %[4]q}
patch: |
  - {op: add, path: /metadata/name, value: %[4]q}
  - {op: add, path: /metadata/namespace, value: %[5]q}
  - {op: add, path: /metadata/labels, value: {}}
  - {op: remove, path: /metadata/labels}
`
	text := "# Keeps the names that these objects have in " + f.Path + " once every cluster has moved.\n"
	for _, o := range f.Objects() {
		id := manifest.IDOf(o.Node)
		text += fmt.Sprintf(format, strings.ToLower(id.Kind), id.Group(), id.Kind, id.Name, id.Namespace)
	}
	return text
}

// unlist takes a file out of a kustomization's resources.
func unlist(editor *edit.Editor, k *overlay.Kustomization, name string) {
	isFile := func(item *manifest.Node) bool { return item.Value == name }
	if !slices.ContainsFunc(k.List("resources"), isFile) {
		return
	}
	root := editor.Draft(k.File).Node(k.Node)
	list := manifest.Open(root, k.Key("resources"))
	if list.Content = slices.DeleteFunc(list.Content, isFile); len(list.Content) == 0 {
		manifest.Take(root, k.Key("resources"))
	}
}
