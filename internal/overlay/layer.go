package overlay

import (
	"fmt"
	"slices"

	"fluxmigrate/internal/manifest"
)

// Limits on one overlay, far above real use.
const (
	maxDepth  = 64
	maxLayers = 50_000
	// maxCopies is how often one kustomization's own objects may be included. They are built together.
	maxCopies  = 2_000
	maxObjects = 250_000
)

// Layer is one inclusion of a kustomization in an overlay. A base that is included twice has two.
type Layer struct {
	*Kustomization
	// Parent is nil for the overlay itself.
	Parent *Layer
	// Loaded orders the layer's own resources among the steps of a build, and Patched the end of its `patches`.
	Loaded, Patched int

	children []*Layer
	// steps holds the layer's own; renames also those of its components.
	steps, renames []Step
}

// Step is one thing that a build does to objects: a patch, or else a change of name.
type Step struct {
	Layer *Layer
	// Order rises through a build.
	Order int
	Patch *Patch
	Rename
}

// Rename is the effect of `namespace`, `namePrefix` and `nameSuffix`.
type Rename struct{ Namespace, Prefix, Suffix string }

// Apply returns the name of a namespaced object after the change.
func (r Rename) Apply(id manifest.ID) manifest.ID {
	if r.Namespace != "" {
		id.Namespace = r.Namespace
	}
	id.Name = r.Prefix + id.Name + r.Suffix
	return id
}

// Renames returns the changes of name that one of the layer's own resources goes through.
func (l *Layer) Renames() []Step {
	var steps []Step
	for at := l; at != nil; at = at.Parent {
		for _, step := range at.renames {
			if step.Order > l.Loaded {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// Within reports whether l is other, or is included by it.
func (l *Layer) Within(other *Layer) bool {
	return l != nil && (l == other || l.Parent.Within(other))
}

// Scope returns the layer on whose objects l works. For a component, that is its user.
func (l *Layer) Scope() *Layer {
	for l.IsComponent() && l.Parent != nil {
		l = l.Parent
	}
	return l
}

// layerBuilder turns the graph below a root into a tree of layers.
type layerBuilder struct {
	layers []*Layer
	steps  []Step
	order  int
	// copies counts the inclusions of each kustomization that has objects, and objects all that they bring.
	copies  map[*Kustomization]int
	objects int
}

func (u *layerBuilder) next() int {
	u.order++
	return u.order
}

func (u *layerBuilder) add(k *Kustomization, parent *Layer, depth int) (*Layer, error) {
	for at := parent; at != nil; at = at.Parent {
		if at.Kustomization == k {
			return nil, fmt.Errorf("%s includes itself", k.File.Path)
		}
	}
	switch {
	case k.Err != nil && parent != nil:
		return nil, fmt.Errorf("%s: %w", k.File.Path, k.Err)
	case k.Err != nil:
		return nil, k.Err
	case depth > maxDepth:
		return nil, fmt.Errorf("its bases nest deeper than the limit of %d", maxDepth)
	case len(u.layers) >= maxLayers:
		return nil, fmt.Errorf("it includes bases more often than the limit of %d times", maxLayers)
	}
	if err := u.count(k); err != nil {
		return nil, err
	}
	l := &Layer{Kustomization: k, Parent: parent, Loaded: u.next()}
	u.layers = append(u.layers, l)
	for _, in := range k.Inputs {
		if in.Kustomization == nil {
			continue
		}
		child, err := u.add(in.Kustomization, l, depth+1)
		if err != nil {
			return nil, err
		}
		l.children = append(l.children, child)
	}
	u.patches(l, k.Patches, FieldMerge, FieldPatches)
	l.Patched = u.next()
	u.rename(l, Rename{k.Spec.Namespace, k.Spec.NamePrefix, k.Spec.NameSuffix})
	u.patches(l, k.Patches, FieldJSON)
	for _, step := range k.custom {
		u.patches(l, step.patches, FieldTransformers)
		u.rename(l, renameOf(step.config))
	}
	return l, nil
}

func (u *layerBuilder) count(k *Kustomization) error {
	before := u.objects
	for _, in := range k.Inputs {
		if in.File != nil {
			u.objects += len(in.File.Objects())
		}
	}
	if u.objects > before && !k.IsComponent() {
		u.copies[k]++
	}
	switch {
	case u.copies[k] > maxCopies:
		return fmt.Errorf("it includes %s more often than the limit of %d times", k.File.Path, maxCopies)
	case u.objects > maxObjects:
		return fmt.Errorf("it builds more than the limit of %d objects", maxObjects)
	}
	return nil
}

func (u *layerBuilder) patches(l *Layer, patches []*Patch, fields ...string) {
	for _, p := range patches {
		if slices.Contains(fields, p.Field) {
			step := Step{Layer: l, Order: u.next(), Patch: p}
			l.steps, u.steps = append(l.steps, step), append(u.steps, step)
		}
	}
}

func (u *layerBuilder) rename(l *Layer, r Rename) {
	if r == (Rename{}) {
		return
	}
	scope := l.Scope()
	scope.renames = append(scope.renames, Step{Layer: l, Order: u.next(), Rename: r})
}

// renameOf reads a built-in transformer that renames every kind.
func renameOf(config *manifest.Node) Rename {
	everyKind := func(spec *manifest.Node) bool { return manifest.Str(spec, "kind") == "" }
	setsNamespace := manifest.Str(config, "kind") == "NamespaceTransformer"
	if !setsNamespace && !slices.ContainsFunc(manifest.Items(config, "fieldSpecs"), everyKind) {
		return Rename{}
	}
	r := Rename{Prefix: manifest.Str(config, "prefix"), Suffix: manifest.Str(config, "suffix")}
	if setsNamespace && manifest.Str(config, "unsetOnly") != "true" {
		r.Namespace = manifest.Str(config, "metadata", "namespace")
	}
	return r
}
