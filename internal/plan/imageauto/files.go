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
func (y *imageSupply) write(marked *tree.Tree, owners map[string][]*inventory.Object) ([]tree.Change, bool) {
	for _, at := range y.order {
		f := y.fileAt(at, marked)
		d := y.editor.Draft(f)
		// The automation is listed first, as it is there for all the others.
		slices.SortStableFunc(y.added[at], func(a, b *manifest.Node) int { return rankInFile(a) - rankInFile(b) })
		for _, n := range y.added[at] {
			d.Append(n)
		}
		for _, a := range y.users[at] {
			if o := y.originals[keyOf(a.object)]; o != nil {
				owners[f.Path] = append(owners[f.Path], o)
			}
		}
		if at.Kustomization == nil && at != y.folders.Given && !y.repo.Stream &&
			at.IsAssumed() {
			y.reported = append(y.reported, place.PathsUnknown.At(f.Path, 1, "no sync paths are known for these images, so their policies go in their deepest common folder"))
		}
	}
	changes, problems := y.editor.Print()
	return changes, len(problems) == 0
}

func rankInFile(n *manifest.Node) int {
	if manifest.Str(n, "kind") == fluxapi.ImageUpdateAutomation {
		return 0
	}
	return 1
}

// fileAt returns the file that an earlier run wrote for a place, or else a new one.
func (y *imageSupply) fileAt(at *place.Folder, marked *tree.Tree) *manifest.File {
	if y.repo.Stream {
		return marked.Parse(inventory.StreamName)
	}
	name := path.Join(at.Dir, imagesFile)
	if f := marked.Parse(name); at.CanAddTo(f, y.state.Graph) {
		return f
	}
	created := y.editor.Create(name, y.users[at][0].object.Origin.File)
	if at.Kustomization != nil {
		k := *at.Kustomization
		if f := marked.Parse(k.File.Path); f != k.File {
			k.File, k.Node = f, f.Docs[slices.IndexFunc(f.Docs, manifest.IsMap)]
		}
		y.editor.List(&k, "resources", manifest.String(path.Base(created.Path)))
	}
	return created
}
