package overlay

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/parallel"
)

// Build is what Kustomize makes of one overlay.
type Build struct {
	Root *Kustomization
	// Layers start with the root's.
	Layers  []*Layer
	Objects []*Object
	// Unmatched are the patches that changed none of the objects.
	Unmatched []Step
	// Err says why `kustomize build` fails. It is nil if only remote bases, missing files or plugins are in the way.
	Err error
	// Failed is true if its releases could not be built, even with the parts that fail left out.
	Failed bool
}

// Object is one built object.
type Object struct {
	// Node has no meaningful lines. It may be shared, and must not be changed.
	Node *manifest.Node
	// Origin and Layer say where the object is defined. They are zero for a generated one.
	Origin manifest.Object
	Layer  *Layer
	// Steps are the patches that hit it and the renames that reach it, in order.
	Steps []Step

	position int
}

// Build builds an overlay in memory, without its gaps. It may be called concurrently.
func (g *Graph) Build(root *Kustomization) *Build {
	u := layerBuilder{copies: map[*Kustomization]int{}}
	if _, err := u.add(root, nil, 0); err != nil {
		return &Build{Root: root, Err: err, Failed: true}
	}
	b := &Build{Root: root, Layers: u.layers}
	shards, untouched := u.split()
	for _, m := range untouched {
		b.Objects = append(b.Objects, &Object{Node: g.cache.node(m.object.Node), Origin: m.object, Layer: m.layer, position: m.position})
	}
	first := strict
	if root.IsComponent() || root.HasGap(Remote, Missing, Generator) {
		first = unmatchedPatches
	}
	build := func(s *shard) part { return g.buildShard(s, u.layers, first) }
	parts := parallel.Map(shards, build)
	// What a failure lets go of concerns every object that may read another.
	if shards[0].hasContext && slices.ContainsFunc(parts, func(p part) bool { return p.err != nil }) {
		shards = u.whole()
		parts = parallel.Map(shards, build)
	}
	for i, part := range parts {
		if part.failed || first == strict {
			b.Err = cmp.Or(b.Err, part.err)
		}
		b.Failed = b.Failed || (part.failed && shards[i].hasReleases())
		b.Objects = append(b.Objects, part.objects...)
	}
	slices.SortStableFunc(b.Objects, func(x, y *Object) int { return cmp.Compare(x.position, y.position) })
	b.checkUnique()
	if b.Failed {
		b.Objects = nil
		return b
	}
	matched := map[int]bool{}
	for _, o := range b.Objects {
		for _, step := range o.Steps {
			matched[step.Order] = true
		}
	}
	b.Unmatched = slices.DeleteFunc(u.steps, func(s Step) bool { return matched[s.Order] })
	return b
}

// BuildAs builds a folder as if its kustomization were this file, which is what kustomize-controller does. The result's
// kustomizations are not those of g.
func (g *Graph) BuildAs(dir string, file *manifest.File) *Build {
	own := New(g.tree, nil, g)
	return own.Build(own.read(dir, file))
}

// checkUnique refuses what Kustomize would, had it seen the shards together.
func (b *Build) checkUnique() {
	seen := make(map[manifest.ID]bool, len(b.Objects))
	for _, o := range b.Objects {
		id := manifest.IDOf(o.Node)
		id.Namespace = cmp.Or(id.Namespace, "default")
		if seen[id] {
			b.Err, b.Failed = fmt.Errorf("it builds %s %s twice", id.Kind, id), true
		}
		seen[id] = true
	}
}

// part is what came of one shard.
type part struct {
	objects []*Object
	// err is that of the strictest try.
	err    error
	failed bool
}

func (g *Graph) buildShard(sh *shard, layers []*Layer, first leniency) part {
	var result part
	for level := first; level <= unresolvedReferences; level++ {
		s := &staging{graph: g, shard: sh, needed: sh.layers(layers), leniency: level}
		dir := s.layer(layers[0])
		built, err := g.cache.run(s, dir)
		if err != nil {
			result.err = cmp.Or(result.err, err)
			continue
		}
		for _, out := range built {
			if sh.hasContext && (out.origin < 0 || out.origin >= len(sh.members)-sh.copies) {
				continue
			}
			o := &Object{Node: out.node, position: math.MaxInt}
			if out.origin >= 0 && out.origin < len(sh.members) {
				m := sh.members[out.origin]
				o.Origin, o.Layer, o.Steps, o.position = m.object, m.layer, m.layer.Renames(), m.position
			}
			for _, mark := range out.patches {
				o.Steps = append(o.Steps, s.steps[mark])
			}
			slices.SortFunc(o.Steps, func(x, y Step) int { return cmp.Compare(x.Order, y.Order) })
			result.objects = append(result.objects, o)
		}
		return result
	}
	result.failed = true
	return result
}
