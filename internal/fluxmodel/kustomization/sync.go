package kustomization

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// Sync is what the Kustomizations of one folder apply, with those that they apply in turn. It stands for a cluster.
type Sync struct {
	// Name is the folder, or the file where one folder serves several clusters.
	Name string
	// Roots are the Kustomizations from which it starts.
	Roots []*inventory.Object
	// Cluster is the known cluster whose fluxd it replaces, or nil if that is not known.
	Cluster *inventory.Cluster
	// Whole is true if it applies its own Kustomizations, as after `flux bootstrap`, so that nothing is left to guess.
	Whole    bool
	Failures []Failure

	outputs []output
	// byName holds the outputs that a Kustomization may refer to.
	byName map[fluxmodel.Reference]output
	// reads holds the inventory's objects from which the outputs are made, and applies the State's.
	reads, applies map[*inventory.Object]bool
	// built holds the keys of its Kustomizations whose paths are in this repository.
	built map[string]bool
}

// Failure is a reason for which a Kustomization applies nothing.
type Failure struct {
	Kustomization *inventory.Object
	// File and Line are those of the cause.
	File string
	Line int
	// Cause shows no value.
	Cause string
}

func (f Failure) String() string {
	return "Kustomization " + f.Kustomization.Key() + " applies nothing: " + f.Cause
}

func newSync(name string, roots []*inventory.Object) *Sync {
	return &Sync{
		Name: name, Roots: roots, byName: map[fluxmodel.Reference]output{},
		reads: map[*inventory.Object]bool{}, applies: map[*inventory.Object]bool{}, built: map[string]bool{},
	}
}

// Applies reports whether the sync applies one of the State's objects.
func (s *Sync) Applies(o *inventory.Object) bool { return s.applies[o] }

// bootstrapName is what `flux bootstrap` calls its source and its namespace, unless it is told otherwise.
const bootstrapName = "flux-system"

func (b *builder) findSyncs() []*Sync {
	groups := b.rootGroups()
	var syncs []*Sync
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		// `flux bootstrap` writes into a folder that has the name of its namespace.
		s := newSync(strings.TrimSuffix(name, "/"+groups[name][0].Namespace()), groups[name])
		b.follow(s)
		syncs = append(syncs, s)
	}
	// One that another applies is only a part of a cluster.
	return slices.DeleteFunc(slices.Clone(syncs), func(s *Sync) bool {
		includes := func(other *Sync) bool { return other.reads[s.Roots[0]] && !s.reads[other.Roots[0]] }
		return len(s.outputs)+len(s.Failures) == 0 || slices.ContainsFunc(syncs, includes)
	})
}

// rootGroups returns the Kustomizations by folder. Where a folder has a name twice, each of its files is a group.
func (b *builder) rootGroups() map[string][]*inventory.Object {
	byFolder, groups := map[string][]*inventory.Object{}, map[string][]*inventory.Object{}
	for _, o := range b.repo.Objects {
		if fluxapi.IsKustomization(o.ID) {
			byFolder[o.Folder()] = append(byFolder[o.Folder()], o)
		}
	}
	for folder, all := range byFolder {
		// One that applies its own folder may patch the others.
		rank := func(k *inventory.Object) int {
			if dir, _ := Folder(manifest.Str(k.Read(), "spec", "path"), b.repo.Tree); tree.Within(folder, dir) {
				return 0
			}
			return 1
		}
		slices.SortStableFunc(all, func(x, y *inventory.Object) int { return cmp.Compare(rank(x), rank(y)) })
		keys := map[string]bool{}
		for _, k := range all {
			keys[k.Key()] = true
		}
		for _, k := range all {
			name := folder
			if len(keys) < len(all) {
				name = strings.TrimSuffix(k.File(), path.Ext(k.File()))
			}
			groups[name] = append(groups[name], k)
		}
	}
	return groups
}

// follow builds the roots, and each Kustomization that comes of that. The controller tries again until a Kustomization's
// variables are there, so one whose variables another applies waits for it.
func (b *builder) follow(s *Sync) {
	var found, roots []output
	for _, k := range s.Roots {
		roots = append(roots, output{object: k})
	}
	done := map[string]bool{}
	isDone := func(k output) bool { return done[k.object.Key()] }
	for {
		found, roots = slices.DeleteFunc(found, isDone), slices.DeleteFunc(roots, isDone)
		waiting := slices.Concat(found, roots)
		if len(waiting) == 0 {
			break
		}
		if b.live != nil && len(roots) > 0 { // A later root may be one that an earlier one defines anew.
			waiting = waiting[:len(found)+1]
		}
		k := waiting[max(slices.IndexFunc(waiting, s.hasVariablesOf), 0)]
		done[k.object.Key()] = true
		for _, out := range b.apply(s, k) {
			s.outputs = append(s.outputs, out)
			s.byName[fluxmodel.ReferenceTo(out.object)] = out
			if fluxapi.IsKustomization(out.object.ID) {
				found = append(found, out)
			}
		}
		s.Whole = s.reads[s.Roots[0]]
	}
}

func (s *Sync) hasVariablesOf(k output) bool {
	isMissing := func(ref fluxmodel.Reference) bool { return s.byName[ref].object == nil }
	return !slices.ContainsFunc(VariableSources(k.object), isMissing)
}

// Folder returns the folder of a tree that a Kustomization's spec.path names. inside is false if the tree is a part of a
// Git repository, and the path lies outside that part. dir then counts from the Git root.
func Folder(specPath string, t *tree.Tree) (dir string, inside bool) {
	dir = fluxmodel.RootedPath(specPath)
	if prefix := t.GitPrefix(); tree.Within(dir, prefix) {
		return tree.Rel(prefix, dir), true
	}
	return dir, false
}

// clusterOf returns the known cluster that a sync stands for: the one for which `convert --sync` writes its file, the
// only one, or the one that has the name of its folder.
func clusterOf(r *inventory.Repository, s *Sync, syncs int) *inventory.Cluster {
	name := path.Base(s.Name)
	for _, fits := range []func(*inventory.Cluster) bool{
		func(c *inventory.Cluster) bool { return r.SyncFile(c) == s.Roots[0].File() },
		func(*inventory.Cluster) bool { return syncs == 1 },
		func(c *inventory.Cluster) bool { return path.Base(c.Name) == name },
	} {
		if found := slices.DeleteFunc(r.KnownClusters(), func(c *inventory.Cluster) bool { return !fits(c) }); len(found) == 1 {
			return found[0]
		}
	}
	return nil
}
