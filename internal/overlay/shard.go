package overlay

import (
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
)

// Kustomize's time grows with the square of the number of objects in a build. So an overlay is built in shards of
// objects that cannot affect each other, and an object that nothing touches is not built at all.
const shardSize = 16

// member is one object of one layer.
type member struct {
	object manifest.Object
	layer  *Layer
	id     manifest.ID
	// position is its place in the overlay's output.
	position int
	// names are those that it has during the build. If it is predictable, it has no others.
	names       []manifest.ID
	predictable bool
	// steps are the patches that may select it.
	steps []Step
	// leader stands for the members that must be built together with it.
	leader *member
}

func (m *member) root() *member {
	for m.leader != m {
		m.leader, m = m.leader.leader, m.leader
	}
	return m
}

func (m *member) join(other *member) { m.root().leader = other.root() }

// groupsOf returns the members that have been joined, in the order of the output.
func groupsOf(members []*member) (groups [][]*member) {
	index := make(map[*member]int, len(members))
	for _, m := range members {
		i, known := index[m.root()]
		if !known {
			i, groups = len(groups), append(groups, nil)
			index[m.root()] = i
		}
		groups[i] = append(groups[i], m)
	}
	return groups
}

// shard is a part of an overlay that is built by itself.
type shard struct {
	members []*member
	steps   map[int]bool
	// rest is true for the one with the generators, and with all that may refer to other objects.
	rest bool
	// hasContext is true if it is built with copies of what rest holds: the generators, and that many of its last members.
	hasContext bool
	copies     int
}

func (s *shard) add(members []*member) {
	s.members = append(s.members, members...)
	for _, m := range members {
		for _, step := range m.steps {
			s.steps[step.Order] = true
		}
	}
}

// whole returns the one shard of an overlay that is not divided.
func (u *layerBuilder) whole() []*shard {
	all := &shard{members: u.members(), steps: map[int]bool{}, rest: true}
	for _, step := range u.steps {
		all.steps[step.Order] = true
	}
	return []*shard{all}
}

func (s *shard) hasReleases() bool {
	return slices.ContainsFunc(s.members, func(m *member) bool { return fluxapi.IsLegacy(m.id) || fluxapi.IsRelease(m.id) })
}

// split divides an overlay's objects into shards, and those that need no build.
func (u *layerBuilder) split() (shards []*shard, untouched []*member) {
	if !u.separable() {
		return u.whole(), nil
	}
	members := u.members()
	if slices.ContainsFunc(u.layers, (*Layer).readsObjects) {
		if shards = u.splitTied(members); shards == nil {
			return u.whole(), nil
		}
		return shards, nil
	}
	rest := &shard{steps: map[int]bool{}, rest: true}
	for _, step := range u.connect(members) { // It may be for a generated object. If not, Kustomize says so.
		rest.steps[step.Order] = true
	}
	// A rename or a generator changes the references in other objects. Kustomize knows of none in Flux's kinds.
	refers := slices.ContainsFunc(u.layers, func(l *Layer) bool { return len(l.renames)+len(l.custom)+l.generators() > 0 })
	current, transformed := rest, map[*Layer]bool{}
	for _, l := range u.layers { // Parents come first.
		transformed[l] = transformed[l.Parent] || l.transforms()
	}
	for _, group := range groupsOf(members) {
		switch m := group[0]; {
		case refers && slices.ContainsFunc(group, func(m *member) bool { return !isFlux(m.id) }):
			rest.add(group)
		case len(group) == 1 && len(m.steps) == 0 && !transformed[m.layer] && buildsUnchanged(m.object.Node):
			untouched = append(untouched, m)
		default:
			if current == rest || len(current.members) >= shardSize || isFlux(current.members[0].id) != isFlux(m.id) {
				current = &shard{steps: map[int]bool{}}
				shards = append(shards, current)
			}
			current.add(group)
		}
	}
	return append(shards, rest), untouched
}

func isFlux(id manifest.ID) bool {
	return fluxapi.IsLegacy(id) || fluxapi.IsFluxV2Group(id.Group())
}

func (u *layerBuilder) members() []*member {
	var all []*member
	var visit func(l *Layer)
	visit = func(l *Layer) {
		children := l.children
		for _, in := range l.Inputs {
			if in.File == nil {
				visit(children[0])
				children = children[1:]
				continue
			}
			for _, o := range in.File.Objects() {
				m := &member{object: o, layer: l, id: manifest.IDOf(o.Node), position: len(all)}
				m.leader, all = m, append(all, m)
			}
		}
	}
	visit(u.layers[0])
	return all
}

// separable reports whether what becomes of each object follows from its own name, the patches that may select that, and
// the objects that it reads.
func (u *layerBuilder) separable() bool {
	for _, l := range u.layers {
		if len(l.Spec.Crds)+len(l.Spec.OpenAPI)+len(l.Spec.Replicas)+len(l.Transformers) > 0 {
			return false
		}
	}
	mayRename := func(op *manifest.Node) bool {
		return slices.Contains([]string{"", "/apiVersion", "/kind", "/metadata", "/metadata/name"}, manifest.Str(op, "path"))
	}
	return !slices.ContainsFunc(u.steps, func(s Step) bool {
		return manifest.Get(s.Patch.Entry.Node, "options") != nil || slices.ContainsFunc(manifest.Items(s.Patch.Body.Node), mayRename)
	})
}

// transforms reports whether the layer, or a component of it, changes objects other than by a patch.
func (l *Layer) transforms() bool {
	s := &l.Spec
	//nolint:staticcheck // Deprecated fields are the ones that Flux v1's users have.
	return len(l.renames)+len(l.custom)+len(s.CommonLabels)+len(s.Labels)+len(s.CommonAnnotations)+len(s.Images)+len(s.ImageTags) > 0 ||
		slices.ContainsFunc(l.children, func(child *Layer) bool { return child.IsComponent() && child.transforms() })
}

// buildsUnchanged reports whether Kustomize would take an object and leave it as it is.
func buildsUnchanged(n *manifest.Node) bool {
	if name := manifest.Get(n, "metadata", "name"); name == nil || name.Tag != "!!str" || name.Value == "" {
		return false
	}
	annotations := manifest.Get(n, "metadata", "annotations")
	rewritten := func(f manifest.Field) bool {
		return manifest.AsFluxV1(f.Value).Tag != "!!str" || strings.Contains(f.Key.Value, "config.k")
	}
	return annotations == nil || (len(annotations.Content) > 0 && !slices.ContainsFunc(manifest.Fields(annotations), rewritten))
}

// layers returns those that a shard's build needs: each member's, those of its context, and those above them, with their
// components.
func (s *shard) layers(all []*Layer) map[*Layer]bool {
	needed := map[*Layer]bool{}
	need := func(l *Layer) {
		for ; l != nil && !needed[l]; l = l.Parent {
			needed[l] = true
		}
	}
	for _, m := range s.members {
		need(m.layer)
	}
	for _, l := range all {
		//nolint:staticcheck // Flux v1's users have vars.
		if s.rest || (s.hasContext && l.generators()+len(l.Spec.Vars)+len(l.Configs) > 0) {
			need(l)
		}
	}
	for _, l := range all { // Parents come first.
		if l.IsComponent() && needed[l.Parent] {
			needed[l] = true
		}
	}
	return needed
}
