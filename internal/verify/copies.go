package verify

import (
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// copyOf returns the later tree's ConfigMap if it has what a source out of Flux v2's reach had: a URL, or a ConfigMap in
// another namespace. Both are read from their trees, so no name is taken on trust.
func (c *comparison) copyOf(p Pair, was, is Layer) *inventory.Object {
	if is.Kind != ConfigMap || is.TargetPath != "" || (is.Optional && !was.Optional) {
		return nil
	}
	var text string
	switch {
	case was.Kind == URL:
		values := c.before.ValuesAt(was.Name)
		if text = values.Text; values.From == "" {
			return nil
		}
	case was.Kind == ConfigMap && was.Namespace != is.Namespace:
		var original *inventory.Object
		if text, original = c.before.ConfigMapFor(p.Before.Object, was.Namespace, was.Name, was.Key); original == nil {
			return nil
		}
	default:
		return nil
	}
	copied, holder := c.after.ConfigMapFor(p.After.Object, is.Namespace, is.Name, is.Key)
	if holder == nil || (copied != text && !sameYAML(copied, text)) {
		return nil
	}
	return holder
}

func sameYAML(a, b string) bool {
	x, y := manifest.Parse("", []byte(a)), manifest.Parse("", []byte(b))
	return x.Err == nil && y.Err == nil && slices.EqualFunc(x.Docs, y.Docs, func(m, n *manifest.Node) bool {
		return manifest.Equal(manifest.AsFluxV1(m), manifest.AsFluxV1(n)) // Helm reads values as YAML 1.1.
	})
}

// withCopies replaces each earlier layer by the later one at its position, if that is a copy of it.
func (j *judge) withCopies(was, is []Layer) []Layer {
	for i := range min(len(was), len(is)) {
		if j.copyOf(Pair{j.was, j.is}, was[i], is[i]) != nil {
			was[i] = is[i]
		}
	}
	return was
}

// withoutCopies drops the copies from the objects that are new.
func (c *comparison) withoutCopies(pairs []Pair) []*inventory.Object {
	copies := map[*inventory.Object]bool{}
	for _, p := range pairs {
		for _, was := range p.Before.Layers {
			for _, is := range p.After.Layers {
				copies[c.copyOf(p, was, is)] = true
			}
		}
	}
	return slices.DeleteFunc(c.added, func(o *inventory.Object) bool { return copies[o] })
}
