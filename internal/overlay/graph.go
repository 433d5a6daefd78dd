// Package overlay is the Kustomize graph of a tree: each document's role, and what each overlay builds.
//
// [New] reads the kustomizations. [Graph.Build] has Kustomize's library build one in memory, and says of each object
// where it is defined and which patches hit it. Nothing is downloaded or run: such a part is left out as a [Gap].
package overlay

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// Graph holds every kustomization of a tree.
type Graph struct {
	// All is ordered by folder.
	All []*Kustomization

	tree   *tree.Tree
	byDir  map[string]*Kustomization
	listed map[string]bool
	bodies map[*manifest.Node]*Body
	cache  *cache
}

// Kustomization is one kustomization file, with everything that it names resolved.
type Kustomization struct {
	Dir  string
	File *manifest.File
	// Node is the file's root, or nil if Err is set.
	Node *manifest.Node
	Spec types.Kustomization
	// Err says why Kustomize cannot read the file.
	Err error

	// Inputs are the resources, bases and components, in the order in which Kustomize reads them.
	Inputs []Input
	// Patches are in the order in which they apply.
	Patches []*Patch
	// Configs are the files of `configurations`, and Replacements the replacements, each wherever it is written.
	Configs      []*manifest.File
	Replacements []Place
	// Transformers are the built-in ones under `transformers`, other than patches.
	Transformers []Place
	Gaps         []Gap
	// References are the files of the tree that it names, and its own.
	References []Reference
	// Users are the kustomizations that include this one.
	Users []*Kustomization

	// custom holds the patches and transformers of `transformers` in their order.
	custom []customStep
}

// Input is a file of resources, or another kustomization.
type Input struct {
	File          *manifest.File
	Kustomization *Kustomization
}

// Reference is a file as a kustomization names it, with no link followed.
type Reference struct {
	Path string
	Line int
	// IsBase is true for the kustomization of a folder that it names.
	IsBase bool
}

// Place is a node in a file.
type Place struct {
	File *manifest.File
	Node *manifest.Node
}

// GapKind says why a part of a kustomization is left out of builds.
type GapKind int

// The kinds of gap.
const (
	Remote GapKind = iota
	Missing
	// Generator and Transformer are plugins or Helm charts, which would run a program.
	Generator
	Transformer
)

// Gap is something that a kustomization names and a build goes without.
type Gap struct {
	Kind GapKind
	Name string
	Line int
	// RunsProgram is true for what surely is a plugin or a Helm chart. Other generators and transformers may be built in.
	RunsProgram bool
}

// IsKustomization reports whether a path names a kustomization file.
func IsKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// New reads the kustomizations among the given files, and any others that those include.
// If earlier is not nil, the two share the builds that have not changed.
func New(t *tree.Tree, files []string, earlier *Graph) *Graph {
	g := &Graph{
		tree: t, byDir: map[string]*Kustomization{}, listed: map[string]bool{},
		bodies: map[*manifest.Node]*Body{}, cache: &cache{},
	}
	if earlier != nil {
		g.cache = earlier.cache
	}
	for _, name := range files {
		if IsKustomization(name) {
			g.load(path.Dir(name))
		}
	}
	slices.SortFunc(g.All, func(a, b *Kustomization) int { return strings.Compare(a.Dir, b.Dir) })
	return g
}

// At returns the kustomization in a folder, or nil.
func (g *Graph) At(dir string) *Kustomization { return g.byDir[dir] }

// Lists reports whether a file is a kustomization, or one that a kustomization reads.
func (g *Graph) Lists(name string) bool { return g.listed[name] }

// Reach returns k and every kustomization that it includes, each once.
func (k *Kustomization) Reach() []*Kustomization {
	all, seen := []*Kustomization{k}, map[*Kustomization]bool{k: true}
	for i := 0; i < len(all); i++ {
		for _, in := range all[i].Inputs {
			if in.Kustomization != nil && !seen[in.Kustomization] {
				seen[in.Kustomization] = true
				all = append(all, in.Kustomization)
			}
		}
	}
	return all
}

// Files returns the paths of the manifests and patches that k itself reads, and its own.
func (k *Kustomization) Files() []string {
	names := []string{k.File.Path}
	for _, in := range k.Inputs {
		if in.File != nil {
			names = append(names, in.File.Path)
		}
	}
	for _, p := range k.Patches {
		names = append(names, p.Entry.File.Path, p.Body.Path())
	}
	for _, f := range k.Configs {
		names = append(names, f.Path)
	}
	for _, place := range slices.Concat(k.Replacements, k.Transformers) {
		names = append(names, place.File.Path)
	}
	return names
}

// HasGap reports whether k, or one that it includes, has a gap of one of the kinds.
func (k *Kustomization) HasGap(kinds ...GapKind) bool {
	return slices.ContainsFunc(k.Reach(), func(k *Kustomization) bool {
		return slices.ContainsFunc(k.Gaps, func(gap Gap) bool { return slices.Contains(kinds, gap.Kind) })
	})
}

// IsComponent reports whether k works on its user's resources.
func (k *Kustomization) IsComponent() bool { return k.Spec.Kind == types.ComponentKind }

// Key returns a top-level key as the file spells it. Kustomize ignores their case.
func (k *Kustomization) Key(name string) string {
	for _, f := range manifest.Fields(k.Node) {
		if strings.EqualFold(f.Key.Value, name) {
			return f.Key.Value
		}
	}
	return name
}

// List returns the items under a top-level key.
func (k *Kustomization) List(name string) []*manifest.Node {
	return manifest.Items(k.Node, k.Key(name))
}

var remotePattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*://|git::|gh:|[^/@\s]+@[^/\s]+[:/]|` +
	`[a-z0-9-]+(\.[a-z0-9-]+)*\.[a-z]{2,}[/:])`)
