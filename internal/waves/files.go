package waves

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// Throughout the package, a nil *manifest.File is a file that does not exist.

// fileAt returns a file of a tree, which need not be YAML.
func fileAt(t *tree.Tree, name string) *manifest.File {
	f := t.Parse(name)
	if f != nil && f.Err != nil {
		raw, _ := t.Read(name) // A file that cannot be read fails the builds that are compared.
		return manifest.ParseAny(name, raw)
	}
	return f
}

// change puts a file at a path. A copy gets nodes of its own, since nodes tell objects apart.
func change(name string, f *manifest.File) tree.Change {
	if f != nil && f.Path != name {
		f = manifest.ParseAny(name, f.Bytes())
	}
	return tree.Change{Path: name, After: f}
}

// holds reports whether a tree has just this file at a path.
func holds(t *tree.Tree, name string, f *manifest.File) bool {
	if f == nil || !t.IsFile(name) {
		return f == nil && !t.IsFile(name)
	}
	raw, _ := t.Read(name)
	return bytes.Equal(raw, f.Bytes())
}

// agree reports whether two trees have the same at a path.
func agree(a, b *tree.Tree, name string) bool {
	left, _ := a.Read(name)
	right, _ := b.Read(name)
	return a.IsFile(name) == b.IsFile(name) && bytes.Equal(left, right)
}

// digest is "" for no file. It ignores the kind of line break, which a checkout may convert.
func digest(f *manifest.File) string {
	if f == nil {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.ReplaceAll(f.Text(), "\r\n", "\n")))
	return fmt.Sprintf("%x", sum[:8])
}

// sameData reports whether two files differ in no more than comments and layout.
func sameData(a, b *manifest.File) bool {
	if a == nil || b == nil || a.Err != nil || b.Err != nil || len(a.Docs) == 0 || manifest.IsScalar(a.Docs[0]) {
		return digest(a) == digest(b)
	}
	documents := func(f *manifest.File) []*manifest.Node {
		return slices.DeleteFunc(slices.Clone(f.Docs), manifest.IsNull)
	}
	return slices.EqualFunc(documents(a), documents(b), manifest.Equal)
}

// inputs returns the files that a kustomization reads itself, its own first, and the kustomizations that it includes.
func inputs(repo *inventory.Repository, k *overlay.Kustomization) (files []string, bases []*overlay.Kustomization) {
	var names []string
	for _, p := range overlay.Paths(k.File) {
		names = append(names, path.Join(k.Dir, p.Name))
	}
	for _, r := range k.References { // These include what a transformer's own file names.
		if !r.IsBase {
			names = append(names, r.Path)
		}
	}
	files, seen := []string{k.File.Path}, map[string]bool{k.File.Path: true}
	for _, name := range names {
		resolved, _ := repo.Tree.Resolve(name)
		switch base := repo.Graph.At(resolved); {
		case seen[resolved]:
		case base != nil:
			bases = append(bases, base)
		case repo.Tree.IsFile(resolved):
			files = append(files, resolved)
		}
		seen[resolved] = true
	}
	return files, bases
}

// readers holds, for each file, the names of the clusters that apply it or build from it.
type readers map[string][]string

func (r readers) add(file string, clusters ...*inventory.Cluster) {
	for _, c := range clusters {
		if !slices.Contains(r[file], c.Name) {
			r[file] = append(r[file], c.Name)
		}
	}
}

func readersOf(repos ...*inventory.Repository) readers {
	all := readers{}
	for _, repo := range repos {
		for _, o := range repo.Objects {
			if o.Overlay == nil && !tree.Within(o.File(), inventory.SyncDir) {
				all.add(o.File(), o.Clusters...)
			}
		}
		for _, c := range repo.Clusters {
			all.add(repo.SyncFile(c), c)
		}
		users := map[*overlay.Kustomization][]*inventory.Cluster{}
		for _, o := range repo.Overlays {
			if o.FluxPatch != nil {
				all.add(o.FluxPatch.Path, o.Clusters...)
			}
			for _, k := range o.Root.Reach() {
				users[k] = append(users[k], o.Clusters...)
			}
		}
		for _, k := range repo.Graph.All {
			files, _ := inputs(repo, k)
			for _, file := range files {
				all.add(file, users[k]...)
			}
		}
	}
	return all
}

// concerned returns the readers of a file or, if it has none, the clusters in whose sync paths it lies.
func (r readers) concerned(file string, clusters []*inventory.Cluster) []string {
	if len(r[file]) > 0 {
		return r[file]
	}
	return inventory.Names(subset.Where(clusters, func(c *inventory.Cluster) bool { return c.IsKnown() && tree.WithinAny(file, c.Paths) }))
}

// respell returns a kustomization with other names for some of its paths, and the old spelling of each new one.
func respell(f *manifest.File, rename func(name string) string) (*manifest.File, map[string]string, error) {
	values, old := map[*manifest.Node]string{}, map[string]string{}
	for _, p := range overlay.Paths(f) {
		if name := rename(p.Name); name != p.Name {
			values[p.Node], old[name] = strings.TrimSuffix(p.Node.Value, p.Name)+name, p.Name
		}
	}
	result, ok := f.Replace(values)
	if !ok {
		return nil, nil, fmt.Errorf("%s: its paths cannot be pointed at a fork; write each on one line, with no escapes", f.Path)
	}
	return result, old, nil
}

// overlaps reports whether two lists have an item in common.
func overlaps[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(item T) bool { return slices.Contains(b, item) })
}
