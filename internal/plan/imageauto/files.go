package imageauto

import (
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/tree"
)

// imagesFile holds the new image objects of a folder.
const imagesFile = "flux-images.yaml"

// write adds the objects to the tree, which has the markers by now.
func (s *objectSet) write(marked *tree.Tree) ([]tree.Change, bool) {
	for _, at := range s.order {
		f := s.fileAt(at, marked)
		d := s.editor.Draft(f)
		// The automation is listed first, as it is there for all the others.
		slices.SortStableFunc(s.added[at], func(a, b *manifest.Node) int { return place.FalseFirst(!isAutomation(a), !isAutomation(b)) })
		for _, n := range s.added[at] {
			d.Append(n)
		}
		for _, a := range s.users[at] {
			if o := s.originals[keyOf(a.object)]; o != nil {
				s.owners[f.Path] = append(s.owners[f.Path], o)
				if k := at.Kustomization; k != nil && !marked.IsFile(f.Path) {
					s.owners[k.File.Path] = append(s.owners[k.File.Path], o)
				}
			}
		}
		if at.Kustomization == nil && at != s.folders.Given && !s.repo.Stream && at.IsAssumed() {
			const text = "no sync paths are known for these images, so their policies go in their deepest common folder"
			s.findings = append(s.findings, place.PathsUnknown.At(f.Path, 1, text))
		}
	}
	changes, problems := s.editor.Print()
	return changes, len(problems) == 0
}

func isAutomation(n *manifest.Node) bool {
	return manifest.Str(n, "kind") == fluxapi.ImageUpdateAutomation
}

// fileAt returns the file that an earlier run wrote for a place, or else a new one.
func (s *objectSet) fileAt(at *place.Folder, marked *tree.Tree) *manifest.File {
	if s.repo.Stream {
		return marked.Parse(inventory.StreamName)
	}
	name := path.Join(at.Dir, imagesFile)
	if f := marked.Parse(name); at.CanAddTo(f, s.state.Graph) {
		return f
	}
	created := s.editor.Create(name, s.users[at][0].object.Origin.File)
	if at.Kustomization != nil {
		k := *at.Kustomization
		if f := marked.Parse(k.File.Path); f != k.File {
			k.File, k.Node = f, f.Docs[slices.IndexFunc(f.Docs, manifest.IsMap)]
		}
		s.editor.List(&k, "resources", manifest.String(path.Base(created.Path)))
	}
	return created
}
