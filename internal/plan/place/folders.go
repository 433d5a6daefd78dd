// Package place chooses the folders for a new object, such as a source or an image policy, so that each cluster that
// needs the object applies it exactly once. A file outside a cluster's paths is never applied, and an object that a
// cluster gets twice fails its whole sync. The package only reads the inventory: the stages write the files.
package place

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// PathsUnknown is raised by a stage that places an object for a cluster whose sync paths are assumed.
var PathsUnknown = rules.Declare(rules.Rule{
	ID: "sync-paths-unknown", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsRelease,
	Title: "It is not known which cluster applies the new sources",
	Why:   "Each cluster must apply every source that it needs exactly once. Without it a release gets no chart; twice fails the sync.",
	Remedy: "Check that each cluster syncs the file once. If not, list the clusters' paths under `clusters:` in .migrate.yaml, " +
		"or pass --sync-path or --sources-dir.",

	Question: "Which folders does each cluster sync?",
	Answer:   "Those in its fluxd's --git-path. The command reads them from a cluster, and declares it.",
	Settle:   "migrate init --write --cluster",
})

// Folder is a folder that can hold new objects.
type Folder struct {
	Dir string
	// Kustomization must list their file. It is nil where they are plain manifests.
	Kustomization *overlay.Kustomization
	Routes        []Route

	// summary is made for the first candidate. Routes must not change after that.
	summary *routeSummary
}

// Route is one way in which a cluster applies what a folder holds. A base that an overlay includes twice has two.
type Route struct {
	Cluster *inventory.Cluster
	// Overlay and Layer are nil for a plain manifest.
	Overlay *inventory.Overlay
	Layer   *overlay.Layer
	renames []overlay.Step
}

// Rename returns the name under which the cluster gets an object of the folder.
func (r Route) Rename(id manifest.ID) manifest.ID { return Rename(r.renames, id) }

// Rename returns an object's name after some steps of a build.
func Rename(steps []overlay.Step, id manifest.ID) manifest.ID {
	for _, step := range steps {
		id = step.Apply(id)
	}
	return id
}

// IsAssumed reports whether the folder serves a cluster whose sync paths are not known.
func (f *Folder) IsAssumed() bool {
	return slices.ContainsFunc(f.Routes, func(r Route) bool { return r.Cluster.Assumed })
}

// CanAddTo reports whether a file that is there already can take new objects for the folder: it can be edited, and it
// is applied the way that the folder is, and no other. The file may be nil.
func (f *Folder) CanAddTo(file *manifest.File, graph *overlay.Graph) bool {
	if file == nil || file.Err != nil || len(file.Docs) == 0 || edit.IsEncrypted(file) {
		return false
	}
	return !slices.ContainsFunc(graph.All, func(k *overlay.Kustomization) bool {
		return slices.Contains(k.Files(), file.Path) != (k == f.Kustomization)
	})
}

// Folders holds every Folder of one state of a tree.
type Folders struct {
	// Given is the folder of --sources-dir, or nil.
	Given *Folder

	repo   *inventory.Repository
	plain  map[*inventory.Cluster][]*Folder
	listed map[*overlay.Kustomization]*Folder
}

// Find lists the folders of a tree. A cluster with no known paths gets the deepest one above all its objects that
// are users of what is to be placed.
func Find(repo *inventory.Repository, isUser func(*inventory.Object) bool) *Folders {
	all := &Folders{repo: repo, plain: map[*inventory.Cluster][]*Folder{}, listed: map[*overlay.Kustomization]*Folder{}}
	for _, o := range repo.Overlays {
		for _, l := range o.Layers {
			folder := cmp.Or(all.listed[l.Kustomization], &Folder{Dir: l.Dir, Kustomization: l.Kustomization})
			all.listed[l.Kustomization] = folder
			for _, c := range o.Clusters {
				folder.Routes = append(folder.Routes, Route{c, o, l, l.Renames()})
			}
		}
	}
	byDir := map[string]*Folder{}
	for _, c := range repo.Clusters {
		for _, dir := range c.Scanned {
			if byDir[dir] == nil && repo.Tree.IsDir(dir) && repo.Graph.At(dir) == nil {
				byDir[dir] = all.plainFolder(all.narrow(dir))
			}
		}
		if c.Assumed && len(c.Overlays) == 0 {
			all.plain[c] = []*Folder{{Dir: all.commonDir(c, isUser), Routes: []Route{{Cluster: c}}}}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		for _, route := range byDir[dir].Routes {
			all.plain[route.Cluster] = append(all.plain[route.Cluster], byDir[dir])
		}
	}
	if dir := repo.Config.SourcesDir; dir != "" {
		dir, _ = repo.Tree.Resolve(dir)
		all.Given = cmp.Or(all.listed[repo.Graph.At(dir)], all.plainFolder(dir))
	}
	return all
}

func (all *Folders) plainFolder(dir string) *Folder {
	folder := &Folder{Dir: dir}
	for _, c := range all.repo.Scanners(dir) {
		folder.Routes = append(folder.Routes, Route{Cluster: c})
	}
	return folder
}

// narrow moves from a sync path down to the folder that the user asked about, if the same clusters apply both. The
// diff then stays within that folder.
func (all *Folders) narrow(dir string) string {
	var files []string
	for _, name := range all.repo.Paths {
		if all.repo.Tree.IsDir(name) {
			name = path.Join(name, "any.yaml") // CommonDir takes files.
		}
		files = append(files, name)
	}
	inner := tree.CommonDir(files)
	sameClusters := len(all.repo.Scanners(inner)) == len(all.repo.Scanners(dir))
	if !tree.Within(inner, dir) || BelowKustomization(all.repo.Graph, inner, dir) || !sameClusters {
		return dir
	}
	return inner
}

// commonDir also counts the releases that an earlier run converted, so that each run finds the same folder.
func (all *Folders) commonDir(c *inventory.Cluster, isUser func(*inventory.Object) bool) string {
	var files []string
	for _, o := range all.repo.Objects {
		if o.Clusters[0] == c && (isUser(o) || edit.ConvertedEarlier(o)) && all.repo.Selects(o.Origin.File.Path) {
			files = append(files, o.Origin.File.Path)
		}
	}
	return tree.CommonDir(files)
}

// BelowKustomization reports whether a folder, or one above it up to top, has a kustomization, which Flux v2 would
// build in place of reading the folder.
func BelowKustomization(graph *overlay.Graph, dir, top string) bool {
	for ; graph.At(dir) == nil; dir = path.Dir(dir) {
		if dir == top || dir == "." {
			return false
		}
	}
	return true
}

// AppliedBy reports whether a cluster applies an object. Where paths are unknown, an overlay with no releases is taken
// to belong with the plain manifests.
func AppliedBy(o *inventory.Object, c *inventory.Cluster) bool {
	if slices.Contains(o.Clusters, c) {
		return true
	}
	return c.Assumed && len(c.Overlays) == 0 && o.Overlay != nil && o.Clusters[0].Assumed && !o.Overlay.HasReleases()
}
