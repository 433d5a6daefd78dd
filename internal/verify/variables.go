package verify

import (
	"cmp"
	"slices"

	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// sameInBothFluxes are the fields that mean the same in a legacy release and in a Flux v2 one.
var sameInBothFluxes = [][]string{{"metadata"}, {"spec", "values"}, {"spec", "releaseName"}, {"spec", "targetNamespace"}}

// settleHidden compares the fields that have secret or unknown variables, so that the rest need not know of them.
func (c *comparison) settleHidden() {
	settle := func(m match, fields ...[]string) {
		c.later.Settle(m.after, m.before, fields...)
		c.earlier.Settle(m.before, m.after, fields...)
	}
	for _, m := range c.converted {
		settle(m, sameInBothFluxes...)
	}
	for _, m := range c.kept {
		settle(m, nil)
	}
}

// uncompared records the fields of which it is not known whether they changed. One that has the same variable on both sides
// has not. m.before may be nil.
func (c *comparison) uncompared(n *recorder, m match) {
	was, is := c.earlier.Of(m.before).Hidden, c.later.Of(m.after).Hidden
	for _, sides := range [][2][]kustomization.Hidden{{is, was}, {was, is}} {
		for _, h := range sides[0] {
			isTwin := func(other kustomization.Hidden) bool { return other.String() == h.String() }
			if h.Compared || slices.ContainsFunc(sides[1], isTwin) {
				continue
			}
			if m.after.IsRelease() {
				n.add(Unknown, m.after, h.Path, "%s", h)
			} else {
				n.add(Unknown, m.after, h.Path, "%s: %s", describe(m.after), h)
			}
		}
	}
}

// isInHiddenField reports whether a difference only comes of a variable's name standing for its value.
func (c *comparison) isInHiddenField(d Difference) bool {
	if len(d.Field) == 0 || slices.Contains([]Aspect{Unknown, Values, Metadata, OtherObjects, NewFields}, d.Aspect) {
		return false
	}
	isOpen := func(h kustomization.Hidden) bool { return !h.Compared && h.Within(d.Field...) }
	return slices.ContainsFunc(c.later.Of(d.Object).Hidden, isOpen)
}

// withoutHidden returns an object with null for each hidden field of its spec, as the type of its value is not known.
func (c *comparison) withoutHidden(o *inventory.Object) *manifest.Node {
	n := o.Read()
	for _, h := range c.later.Of(o).Hidden {
		if h.Within("spec") && !h.Within("spec", "values") {
			n = manifest.Expand(n)
			*cmp.Or(h.Path.In(n), &manifest.Node{}) = *manifest.Null()
		}
	}
	return n
}
