package convert

import (
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// imagesFile holds the new image objects of a folder.
const imagesFile = "flux-images.yaml"

// write adds the objects to the tree, which has the markers by now.
func (y *imageSupply) write(marked *tree.Tree) ([]tree.Change, bool) {
	for _, at := range y.order {
		f := y.fileAt(at, marked)
		d := y.step.draft(f)
		// The automation is listed first, as it is there for all the others.
		slices.SortStableFunc(y.added[at], func(a, b *manifest.Node) int { return rankInFile(a) - rankInFile(b) })
		for _, n := range y.added[at] {
			d.Append(n)
		}
		for _, a := range y.users[at] {
			if o := y.originals[keyOf(a.object)]; o != nil {
				y.last.editors[f.Path] = append(y.last.editors[f.Path], &release{Object: o})
			}
		}
		if at.kustomization == nil && at != y.step.places.given && !y.repo.Stream &&
			slices.ContainsFunc(at.arrivals, func(a arrival) bool { return a.cluster.Assumed }) {
			y.reported = append(y.reported, pathsUnknown.At(f.Path, 1, "no sync paths are known for these images, so their policies go in their deepest common folder"))
		}
	}
	return y.step.print()
}

func rankInFile(n *manifest.Node) int {
	if manifest.Str(n, "kind") == fluxapi.ImageUpdateAutomation {
		return 0
	}
	return 1
}

// fileAt returns the file that an earlier run wrote for a place, or else a new one.
func (y *imageSupply) fileAt(at *place, marked *tree.Tree) *manifest.File {
	if y.repo.Stream {
		return marked.Parse(inventory.StreamName)
	}
	name := path.Join(at.dir, imagesFile)
	if f := marked.Parse(name); f != nil && f.Err == nil && len(f.Docs) > 0 && !isEncrypted(f) && y.step.servesOnly(f, at) {
		return f
	}
	name = y.step.freeName(name)
	if at.kustomization != nil {
		k := *at.kustomization
		if f := marked.Parse(k.File.Path); f != k.File {
			k.File, k.Node = f, f.Docs[slices.IndexFunc(f.Docs, manifest.IsMap)]
		}
		y.step.list(&k, "resources", manifest.String(path.Base(name)))
	}
	return y.step.create(name, y.users[at][0].object.Origin.File)
}
