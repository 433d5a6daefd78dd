package overlay

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
)

// nameInLayer is a name among the objects that a layer holds, its own and those of its bases.
type nameInLayer struct {
	layer *Layer
	id    manifest.ID
}

// connector works out which members must be built together, and with which patches.
type connector struct {
	within map[*Layer][]*member
	byName map[nameInLayer][]*member
	// holders has the last member that was seen under each full name.
	holders     map[nameInLayer]*member
	predictable bool
}

// connect gives each member the patches that may select it. It joins members that may collide, and those that one patch
// without a target may mean, as that must find exactly one. It returns the patches that may be for no member.
func (u *layerBuilder) connect(members []*member) (loose []Step) {
	c := &connector{within: map[*Layer][]*member{}, byName: map[nameInLayer][]*member{}, holders: map[nameInLayer]*member{}}
	c.predictable = u.renamesPredictably()
	for _, m := range members {
		m.predictable = c.predictable && isFlux(m.id)
		c.add(m)
	}
	for _, step := range u.steps {
		found := c.candidates(step)
		for _, m := range found {
			m.steps = append(m.steps, step)
			if step.Patch.Target == nil {
				m.join(found[0])
			}
		}
		if step.Patch.Target != nil || len(found) == 0 {
			loose = append(loose, step)
		}
	}
	return loose
}

// renamesPredictably reports whether nothing but `namespace`, `namePrefix` and `nameSuffix` changes a name or a namespace.
// It assumes that the overlay is separable.
func (u *layerBuilder) renamesPredictably() bool {
	movesObject := func(op *manifest.Node) bool {
		return manifest.Str(op, "path") == "/metadata/namespace" || strings.HasPrefix(manifest.Str(op, "from"), "/metadata")
	}
	return !slices.ContainsFunc(u.layers, func(l *Layer) bool { return len(l.Replacements) > 0 || l.hasTransformer() }) &&
		!slices.ContainsFunc(u.steps, func(s Step) bool { return slices.ContainsFunc(manifest.Items(s.Patch.Body.Node), movesObject) })
}

// hasTransformer reports whether the layer has a built-in transformer that is no patch or replacement.
func (l *Layer) hasTransformer() bool {
	return slices.ContainsFunc(l.custom, func(step customStep) bool { return step.config != nil })
}

// add follows a member up through its layers.
func (c *connector) add(m *member) {
	id := m.id
	m.names = []manifest.ID{id}
	for at := m.layer; at != nil; at = at.Parent {
		c.claim(m, at, id)
		for _, step := range at.renames {
			if step.Order > m.layer.Loaded {
				id = step.Apply(id)
				m.names = append(m.names, id)
				c.claim(m, at, id)
			}
		}
	}
	for at := m.layer; at != nil; at = at.Parent {
		c.within[at] = append(c.within[at], m)
		for _, id := range m.names {
			key := nameInLayer{at, manifest.ID{Name: id.Name}}
			if named := c.byName[key]; len(named) == 0 || named[len(named)-1] != m {
				c.byName[key] = append(named, m)
			}
		}
	}
}

// claim joins a member with one that has had the same name. Copies of a base in different namespaces stay apart.
func (c *connector) claim(m *member, at *Layer, id manifest.ID) {
	key := nameInLayer{id: manifest.ID{Kind: id.Kind, Name: id.Name}}
	if m.predictable {
		key.layer, key.id.Namespace = at, cmp.Or(id.Namespace, "default")
	}
	if other := c.holders[key]; other != nil {
		m.join(other)
	}
	c.holders[key] = m
}

// candidates returns the members that a patch may select. Kustomize has the last word, so too many do no harm.
func (c *connector) candidates(step Step) []*member {
	scope, selector := step.Layer.Scope(), step.Patch.Target
	if selector == nil {
		own := manifest.IDOf(step.Patch.Body.Node)
		return slices.DeleteFunc(c.named(scope, []string{own.Name}), func(m *member) bool {
			return m.id.Kind != own.Kind || !m.mayMatch("", regexp.QuoteMeta(own.Namespace))
		})
	}
	name, namespace := manifest.Str(selector, "name"), manifest.Str(selector, "namespace")
	var found []*member
	if names := listedNames(name); names != nil && (len(names) == 1 || c.predictable) {
		found, name = c.named(scope, names), ""
	} else {
		found = slices.Clone(c.within[scope])
	}
	selects := map[manifest.ID]bool{}
	return slices.DeleteFunc(found, func(m *member) bool {
		kind := manifest.ID{APIVersion: m.id.APIVersion, Kind: m.id.Kind}
		if _, known := selects[kind]; !known {
			selects[kind] = SelectsType(selector, kind)
		}
		return !selects[kind] || !m.mayMatch(name, namespace)
	})
}

// named returns the members of a layer that have one of some names at some time.
func (c *connector) named(scope *Layer, names []string) (found []*member) {
	for _, name := range names {
		found = append(found, c.byName[nameInLayer{scope, manifest.ID{Name: name}}]...)
	}
	slices.SortFunc(found, func(a, b *member) int { return a.position - b.position })
	return slices.Compact(found)
}

// mayMatch reports whether a selector's name and namespace may fit the member. A bad pattern does, so that its build fails.
func (m *member) mayMatch(name, namespace string) bool {
	fits := func(pattern, text string) bool { return Matches(pattern, text) || !isValidPattern(pattern) }
	return !m.predictable || (slices.ContainsFunc(m.names, func(id manifest.ID) bool { return fits(name, id.Name) }) &&
		slices.ContainsFunc(m.names, func(id manifest.ID) bool { return fits(namespace, cmp.Or(id.Namespace, "default")) }))
}
