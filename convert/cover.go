package convert

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// demand is the releases of one overlay, or the plain ones, that need a source in one cluster.
type demand struct {
	cluster  *inventory.Cluster
	overlay  *inventory.Overlay
	releases []*release
}

func (p *planner) option(at *place, id manifest.ID, demands []*demand) *option {
	o := &option{place: at, serves: map[*demand]manifest.ID{}}
	var renamed, unneeded, apart, holds int
	for _, a := range at.arrivals {
		built := a.rename(id)
		if slices.Contains(o.slots, slot{cluster: a.cluster, id: built}) {
			return nil
		}
		o.slots = append(o.slots, slot{cluster: a.cluster, id: built})
		if a.overlay != nil {
			o.slots = append(o.slots, slot{overlay: a.overlay})
		}
		needed := false
		for _, d := range demands {
			if d.cluster != a.cluster || (built != id && d.overlay != a.overlay) {
				continue
			}
			needed = true
			if _, served := o.serves[d]; !served {
				o.serves[d] = built
			}
			if a.overlay != nil && d.overlay != a.overlay {
				apart = 1
			}
			holds += count(d.releases, func(r *release) bool { return holdsRelease(at, a, r) })
		}
		if built != id {
			renamed = max(renamed, 1)
		}
		for l := a.layer; l != nil; l = l.Parent {
			if l.Spec.CommonAnnotations != nil && ignoreMode(manifest.Get(l.Node, l.Key("commonAnnotations"))) == ignored {
				renamed = 2 // Worse still: the source would never be applied.
			}
		}
		if !needed {
			unneeded = 1
		}
	}
	o.cost = [6]int{renamed, apart, unneeded, -len(o.serves), -holds, -strings.Count(path.Join("/", at.dir, "x"), "/")}
	return o
}

// option is a place, as it would serve one source.
type option struct {
	*place
	// serves holds the name under which each demand would find the source.
	serves map[*demand]manifest.ID
	// slots are what two options for one source must not share.
	slots []slot
	// cost is compared in order; lower is better.
	cost [6]int
}

// slot is an overlay that would build the source, or a cluster that would apply it under a name.
type slot struct {
	overlay *inventory.Overlay
	cluster *inventory.Cluster
	id      manifest.ID
}

func holdsRelease(at *place, a arrival, r *release) bool {
	if a.layer == nil {
		return tree.Within(r.Origin.File.Path, at.dir)
	}
	return r.Built != nil && r.Built.Layer.Within(a.layer)
}

func count[T any](items []T, matches func(T) bool) int {
	n := 0
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

// candidates returns the places near the demands, best first.
func (p *planner) candidates(id manifest.ID, demands []*demand) []*option {
	var options []*option
	seen := map[*place]bool{nil: true}
	consider := func(at *place) {
		if seen[at] {
			return
		}
		seen[at] = true
		if o := p.option(at, id, demands); o != nil && !p.repo.Tree.IsNested(at.dir) {
			options = append(options, o)
		}
	}
	for _, d := range demands {
		for _, at := range p.places.plain[d.cluster] {
			consider(at)
		}
		for _, o := range d.cluster.Overlays {
			if !o.Failed {
				consider(p.places.listed[o.Root])
			}
		}
		for _, r := range d.releases {
			if r.Built != nil {
				for l := r.Built.Layer; l != nil; l = l.Parent {
					consider(p.places.listed[l.Kustomization])
				}
			}
		}
	}
	slices.SortStableFunc(options, func(a, b *option) int { return cmp.Or(slices.Compare(a.cost[:], b.cost[:]), cmp.Compare(a.dir, b.dir)) })
	return options
}

// cover picks options that serve every demand and share no slot with each other or with the taken ones.
type cover struct {
	options []*option
	taken   map[slot]bool
	chosen  []*option
	// tries bounds the search, which in theory is exponential and in practice never turns back.
	tries int
}

func (c *cover) serve(demands []*demand) bool {
	if len(demands) == 0 {
		return true
	}
	for _, o := range c.options {
		if _, ok := o.serves[demands[0]]; !ok || slices.ContainsFunc(o.slots, func(s slot) bool { return c.taken[s] }) {
			continue
		}
		if c.tries++; c.tries > 100_000 {
			return false
		}
		c.take(o, true)
		c.chosen = append(c.chosen, o)
		if c.serve(slices.DeleteFunc(slices.Clone(demands), func(d *demand) bool { _, ok := o.serves[d]; return ok })) {
			return true
		}
		c.take(o, false)
		c.chosen = c.chosen[:len(c.chosen)-1]
	}
	return false
}

func (c *cover) take(o *option, taken bool) {
	for _, s := range o.slots {
		c.taken[s] = taken
	}
}
