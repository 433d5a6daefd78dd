package overlay

import (
	"regexp"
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

// shard is a part of an overlay that is built by itself.
type shard struct {
	members []*member
	steps   map[int]bool
	// rest is true for the one with the generators, and with all that may refer to other objects.
	rest bool
}

func (s *shard) add(m *member) {
	s.members = append(s.members, m)
	for _, step := range m.steps {
		s.steps[step.Order] = true
	}
}

func (s *shard) hasReleases() bool {
	return slices.ContainsFunc(s.members, func(m *member) bool { return fluxapi.IsLegacy(m.id) || fluxapi.IsRelease(m.id) })
}

// split divides an overlay's objects into shards, and those that need no build.
func (g *Graph) split(u *layerBuilder) (shards []*shard, untouched []*member) {
	members, rest := g.members(u), &shard{steps: map[int]bool{}, rest: true}
	if !u.separable() {
		rest.members = members
		for _, step := range u.steps {
			rest.steps[step.Order] = true
		}
		return []*shard{rest}, nil
	}
	connect(members, u.steps, rest)
	// A rename or a generator changes the references in other objects. Kustomize knows of none in Flux's kinds.
	refers := slices.ContainsFunc(u.layers, func(l *Layer) bool {
		return len(l.renames)+len(l.custom)+len(l.Spec.ConfigMapGenerator)+len(l.Spec.SecretGenerator) > 0
	})
	groups := map[*member][]*member{}
	for _, m := range members {
		groups[m.root()] = append(groups[m.root()], m)
	}
	current, transformed := rest, map[*Layer]bool{}
	for _, l := range u.layers { // Parents come first.
		transformed[l] = transformed[l.Parent] || l.transforms()
	}
	for _, m := range members {
		group := groups[m]
		switch {
		case len(group) == 0:
		case refers && slices.ContainsFunc(group, func(m *member) bool { return !isFlux(m.id) }):
			for _, m := range group {
				rest.add(m)
			}
		case len(group) == 1 && len(m.steps) == 0 && !transformed[m.layer] && buildsUnchanged(m.object.Node):
			untouched = append(untouched, m)
		default:
			if current == rest || len(current.members) >= shardSize || isFlux(current.members[0].id) != isFlux(m.id) {
				current = &shard{steps: map[int]bool{}}
				shards = append(shards, current)
			}
			for _, m := range group {
				current.add(m)
			}
		}
	}
	return append(shards, rest), untouched
}

func isFlux(id manifest.ID) bool {
	return fluxapi.IsLegacy(id) || fluxapi.IsFluxV2Group(id.Group())
}

func (g *Graph) members(u *layerBuilder) []*member {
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

// separable reports whether what becomes of each object follows from its own name and the patches that may select that.
func (u *layerBuilder) separable() bool {
	for _, l := range u.layers {
		//nolint:staticcheck // Flux v1's users have vars.
		inSpec := len(l.Spec.Vars) + len(l.Spec.Crds) + len(l.Spec.OpenAPI) + len(l.Spec.Replicas)
		if inSpec+len(l.Replacements)+len(l.Configs)+len(l.Transformers) > 0 {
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

// connect gives each member the patches that may select it. It joins members of one name, which may collide, and those
// that one patch without a target may mean, as that must find exactly one.
func connect(members []*member, steps []Step, rest *shard) {
	byName, byKindAndName := map[string][]*member{}, map[manifest.ID]*member{}
	for _, m := range members {
		id := m.id
		for _, rename := range append([]Step{{}}, m.layer.Renames()...) {
			id = rename.Apply(id)
			if !slices.Contains(byName[id.Name], m) {
				byName[id.Name] = append(byName[id.Name], m)
			}
			if other := byKindAndName[manifest.ID{Kind: id.Kind, Name: id.Name}]; other != nil {
				m.root().leader = other.root()
			}
			byKindAndName[manifest.ID{Kind: id.Kind, Name: id.Name}] = m
		}
	}
	for _, step := range steps {
		selector := step.Patch.Target
		name := manifest.Str(selector, "name")
		candidates := members
		if selector == nil {
			own := manifest.IDOf(step.Patch.Body.Node)
			candidates = slices.DeleteFunc(slices.Clone(byName[own.Name]), func(m *member) bool { return m.id.Kind != own.Kind })
		} else if name != "" && regexp.QuoteMeta(name) == name {
			candidates = byName[name]
		}
		selects := map[manifest.ID]bool{}
		for _, m := range candidates {
			kind := manifest.ID{APIVersion: m.id.APIVersion, Kind: m.id.Kind}
			if _, known := selects[kind]; !known {
				selects[kind] = selector == nil || SelectsType(selector, kind)
			}
			if selects[kind] {
				m.steps = append(m.steps, step)
			}
		}
		// It may be for a generated object. If not, Kustomize says so.
		if selector != nil || len(candidates) == 0 {
			rest.steps[step.Order] = true
		}
	}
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

// layers returns those that a shard's build needs: each member's and those above it, with their components.
func (s *shard) layers(all []*Layer) map[*Layer]bool {
	needed := map[*Layer]bool{}
	for _, m := range s.members {
		for l := m.layer; l != nil && !needed[l]; l = l.Parent {
			needed[l] = true
		}
	}
	for _, l := range all { // Parents come first.
		if s.rest || (l.IsComponent() && needed[l.Parent]) {
			needed[l] = true
		}
	}
	return needed
}
