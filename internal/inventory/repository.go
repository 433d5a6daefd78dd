// Package inventory finds what a tree holds: its objects as they are applied, and the clusters that apply them.
//
// New parses the files (files.go), builds the overlays (overlays.go), takes the clusters from the configuration or from
// fluxd's settings (cluster.go), and gives each object its clusters (membership.go). What cannot be read becomes a
// finding. Nothing is run, downloaded or written.
package inventory

import (
	"cmp"
	"path"
	"slices"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// Repository is a snapshot of a tree. Its files, objects and clusters never change once it is read; Later reads another
// state of the same repository.
type Repository struct {
	Tree   *tree.Tree
	Config config.Config
	// Paths are the files and folders that the user asked about.
	Paths []string
	// Only narrows what --select chooses. It is nil unless --since is given.
	Only func(*Object) bool
	// Held are the objects that an earlier run wrote for the clusters that have moved. Sources keep those names.
	Held []*Object
	// Stream is true if the tree is one file from standard input.
	Stream bool

	// Files are those that were read as manifests, in order.
	Files    []*manifest.File
	Graph    *overlay.Graph
	Overlays []*Overlay
	Clusters []*Cluster
	// Objects holds the plain manifests in the order of their files, then what each overlay builds.
	Objects []*Object
	// Findings concern the tree, and no one release.
	Findings []report.Finding
	// Live is nil unless a running cluster was read too.
	Live *Live

	// links holds, for a file, the symbolic links to it.
	links       map[string][]string
	fluxConfigs map[string]*fluxConfig
	// generatedFrom holds, for a kustomization, the folders whose .flux.yaml builds it, in order.
	generatedFrom map[*overlay.Kustomization][]string
	// scanning holds, for a path, the indexes of the clusters that read it as plain manifests.
	scanning  map[string][]int
	operators []*Daemon
	lookups   *lookups
}

// Overlay is a kustomization that is built and applied, not only included by others.
type Overlay struct {
	*overlay.Build
	// FluxPatch is the patch file that fluxd applied on top, or nil.
	FluxPatch *manifest.File
	Objects   []*Object
	Clusters  []*Cluster
	// Unbuilt is true if a fluxd is known to read the folder as plain manifests.
	Unbuilt bool

	// remoteFluxd is the Deployment that it makes of fluxd's remote base, or nil.
	remoteFluxd *Object
}

// Object is an object as it is applied. A base that three overlays use gives three.
type Object struct {
	// ID is as built. Its namespace may be empty.
	ID manifest.ID
	// Origin is where it is defined. It is zero for a generated object.
	Origin manifest.Object
	// Overlay and Built are nil for a plain manifest.
	Overlay *Overlay
	Built   *overlay.Object
	// FluxPatch holds the entries of Overlay.FluxPatch that name it.
	FluxPatch []manifest.Object
	// Clusters is never empty.
	Clusters []*Cluster
}

// Node returns the object as it is written or built. It must not be changed.
func (o *Object) Node() *manifest.Node {
	if o.Built != nil {
		return o.Built.Node
	}
	return o.Origin.Node
}

// Read returns the object as its controller gets it. For a legacy release that is with YAML 1.1's meaning and with
// fluxd's patch file applied. The result must not be changed.
func (o *Object) Read() *manifest.Node {
	n := o.Node()
	if !fluxapi.IsLegacy(o.ID) {
		return n
	}
	if o.Built == nil { // A build has read it so already.
		n = manifest.ReadAsFluxV1(n)
	}
	for _, entry := range o.FluxPatch {
		n = manifest.MergePatch(n, manifest.AsFluxV1(entry.Node))
	}
	return n
}

// Position returns the file and line that define the object. For a generated one that is its overlay's kustomization.
func (o *Object) Position() (string, int) {
	if o.Origin.File == nil {
		return o.Overlay.Root.File.Path, 1
	}
	return o.Origin.File.Path, o.Origin.Node.Line
}

// File is the file of Position.
func (o *Object) File() string {
	file, _ := o.Position()
	return file
}

// OverlayDir is the folder of the overlay that builds the object, or "" for a plain manifest.
func (o *Object) OverlayDir() string {
	if o.Overlay == nil {
		return ""
	}
	return o.Overlay.Root.Dir
}

// Folder is the overlay's folder, or else the file's.
func (o *Object) Folder() string { return cmp.Or(o.OverlayDir(), path.Dir(o.File())) }

// IsRelease reports whether the object is a release of either Flux.
func (o *Object) IsRelease() bool { return fluxapi.IsLegacy(o.ID) || fluxapi.IsRelease(o.ID) }

// Namespace is the object's own, or else the one that fluxd filled in.
func (o *Object) Namespace() string {
	return cmp.Or(o.ID.Namespace, o.Clusters[0].DefaultNamespace, "default")
}

// Key is "namespace/name".
func (o *Object) Key() string { return o.Namespace() + "/" + o.ID.Name }

// Unversioned is the object's ID with its namespace filled in, and without its apiVersion.
func (o *Object) Unversioned() manifest.ID {
	return manifest.ID{Kind: o.ID.Kind, Namespace: o.Namespace(), Name: o.ID.Name}
}

// SharesCluster reports whether one cluster applies both objects.
func (o *Object) SharesCluster(other *Object) bool {
	return slices.ContainsFunc(o.Clusters, func(c *Cluster) bool { return slices.Contains(other.Clusters, c) })
}

// New reads a tree. It fails only if the configuration names a sync path that does not exist, or past the limit on aliases.
func New(t *tree.Tree, c config.Config, paths []string) (*Repository, error) {
	return (&Repository{Paths: paths}).Reread(t, c)
}

// Reread is New for another state of the repository, or other options. It repeats no build that r has made.
func (r *Repository) Reread(t *tree.Tree, c config.Config) (*Repository, error) {
	r = &Repository{Tree: t, Config: c, Paths: r.Paths, Graph: r.Graph}
	r.readFiles()
	if err := r.checkAliases(); err != nil {
		return nil, err
	}
	r.findObjects()
	if err := r.findClusters(); err != nil {
		return nil, err
	}
	r.finish()
	return r, nil
}

// Later reads a later state of the same repository. Its clusters are r's, with the same names, paths and settings,
// because Flux v1's own manifests may be gone by then.
func (r *Repository) Later(t *tree.Tree) *Repository {
	next := &Repository{Tree: t, Config: r.Config, Paths: r.Paths, Stream: r.Stream, Live: r.Live, operators: r.operators, Graph: r.Graph}
	next.readFiles()
	next.findObjects()
	for _, c := range r.KnownClusters() {
		next.addCluster(&Cluster{Name: c.Name, Paths: c.Paths, Fluxd: c.Fluxd, KubeVersion: c.KubeVersion, FluxVersion: c.FluxVersion,
			OnlySynced: c.OnlySynced, DefaultNamespace: c.DefaultNamespace, operators: c.operators})
	}
	next.finish()
	return next
}

func (r *Repository) findObjects() {
	r.readFluxConfigs()
	roots := subset.Where(r.Graph.All, func(k *overlay.Kustomization) bool {
		return len(k.Users) == 0 || r.isGeneratorRoot(k) || inCycle(k)
	})
	r.Overlays = parallel.Map(roots, r.build)
	for _, f := range r.Files {
		if !r.Graph.Lists(f.Path) && !r.IsFluxPatch(f) {
			r.addPlain(f)
		}
	}
}

// inCycle reports whether k includes itself. No overlay may reach such a kustomization, and it must still be reported.
func inCycle(k *overlay.Kustomization) bool {
	reach := k.Reach()
	return slices.ContainsFunc(k.Users, func(user *overlay.Kustomization) bool { return slices.Contains(reach, user) })
}

func (r *Repository) addPlain(f *manifest.File) {
	for _, o := range f.Objects() {
		r.Objects = append(r.Objects, &Object{ID: manifest.IDOf(o.Node), Origin: o})
	}
}

// all returns the plain objects and the built ones, while the tree is still being read.
func (r *Repository) all() []*Object {
	all := slices.Clone(r.Objects)
	for _, o := range r.Overlays {
		all = append(all, o.Objects...)
	}
	return all
}

func (r *Repository) finish() {
	r.lookups = &lookups{}
	slices.SortFunc(r.Overlays, func(a, b *Overlay) int { return cmp.Compare(a.Root.Dir, b.Root.Dir) })
	r.assignClusters()
	r.Objects = r.all()
	r.markFluxV2()
	for _, o := range r.Overlays {
		r.checkOverlay(o)
	}
}

// Releases returns the releases of either Flux that some file defines.
func (r *Repository) Releases() []*Object {
	return subset.Where(r.Objects, func(o *Object) bool { return o.Origin.File != nil && o.IsRelease() })
}

// Selects reports whether a file is within the paths that the user asked about.
func (r *Repository) Selects(file string) bool { return tree.WithinAny(file, r.Paths) }

// Handle is a Repository with no exported part, so that a public type can be defined by it.
type Handle struct{ repository *Repository }

// Wrap returns a handle for a repository.
func Wrap(r *Repository) *Handle { return &Handle{r} }

// Unwrap returns a handle's repository.
func Unwrap(h *Handle) *Repository { return h.repository }
