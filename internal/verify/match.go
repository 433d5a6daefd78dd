package verify

import (
	"cmp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
)

// match is one object in both trees.
type match struct{ before, after *inventory.Object }

// matching says which object of the later tree stands for which of the earlier one.
type matching struct {
	// converted are the legacy releases that became Flux v2 ones, and kept all other matches.
	converted, kept []match
	// doubled are the converted releases whose legacy form is there too.
	doubled     []match
	successors  map[*inventory.Object][]*inventory.Object
	gone, added []*inventory.Object
	// taken holds the objects of either tree that have a partner.
	taken map[*inventory.Object]bool
}

// slot is an object's name within its overlay, or else its file.
type slot struct {
	place, group string
	fluxmodel.Reference
}

func slotOf(o *inventory.Object) slot {
	s := slot{fileOf(o), o.ID.Group(), fluxmodel.ReferenceTo(o)}
	if o.Overlay != nil {
		s.place = o.Overlay.Root.Dir + "/"
	}
	if o.IsRelease() {
		s.group, s.Kind = fluxapi.HelmGroup, fluxapi.HelmRelease
	}
	return s
}

func (c *comparison) match() {
	c.successors = map[*inventory.Object][]*inventory.Object{}
	c.taken = make(map[*inventory.Object]bool, len(c.after.Objects))
	free := func(all []*inventory.Object) []*inventory.Object {
		return slices.DeleteFunc(slices.Clone(all), func(o *inventory.Object) bool { return c.taken[o] || c.broken[o.Overlay] })
	}
	slots := groupBy(c.after.Objects, slotOf)
	// A slot holds several objects only in a faulty or half-migrated file. Those that did not change pair first.
	for _, fits := range []func(a, b *inventory.Object, several bool) bool{
		func(a, b *inventory.Object, several bool) bool {
			return a.ID.Group() == b.ID.Group() && (!several || manifest.Equal(a.Read(), b.Read()))
		},
		func(a, b *inventory.Object, _ bool) bool {
			return fluxapi.IsLegacy(a.ID) || a.ID.Group() == b.ID.Group()
		},
	} {
		for _, o := range free(c.before.Objects) {
			candidates := slots[slotOf(o)]
			unfit := func(a *inventory.Object) bool { return c.taken[a] || !fits(o, a, len(candidates) > 1) }
			if fitting := slices.DeleteFunc(slices.Clone(candidates), unfit); len(fitting) > 0 {
				c.pair(o, closestTo(o, fitting))
			}
		}
	}
	if lost := free(c.before.Objects); len(lost) > 0 {
		c.matchMoved(lost, free(c.after.Objects))
	}
	c.matchVariants(free(c.before.Objects), free(c.after.Objects))
	c.matchCopies(free(c.after.Objects))
	c.gone, c.added = free(c.before.Objects), free(c.after.Objects)
	c.findLeftovers()
}

func (c *comparison) pair(before, after *inventory.Object) {
	c.taken[before], c.taken[after] = true, true
	if fluxapi.IsLegacy(before.ID) && fluxapi.IsRelease(after.ID) {
		c.converted = append(c.converted, match{before, after})
		c.successors[before] = append(c.successors[before], after)
	} else {
		c.kept = append(c.kept, match{before, after})
	}
}

// findLeftovers finds the converted releases whose legacy form was copied or moved, and is still there.
func (c *comparison) findLeftovers() {
	left := groupBy(only(c.added, fluxapi.IsLegacy), (*inventory.Object).Key)
	for _, m := range c.converted {
		if slices.ContainsFunc(left[m.before.Key()], func(o *inventory.Object) bool { return !leftItsCluster(match{m.before, o}) }) {
			c.doubled = append(c.doubled, m)
		}
	}
}

// matchMoved pairs objects whose file, overlay or name changed: first by Helm's identity, then by less and less of
// their names.
func (c *comparison) matchMoved(lost, found []*inventory.Object) {
	byName := func(o *inventory.Object) slot {
		s := slotOf(o)
		s.place = ""
		return s
	}
	for _, key := range []func(*inventory.Object) slot{
		func(o *inventory.Object) slot {
			if o.IsRelease() {
				return slot{Reference: c.helmIdentity(o)}
			}
			return byName(o)
		},
		byName,
		func(o *inventory.Object) slot {
			if o.IsRelease() {
				return slot{Reference: fluxmodel.Reference{Name: o.ID.Name}}
			}
			s := byName(o)
			if c.scopes.Of(o.ID) == inventory.ClusterWide { // Kustomize gives a namespace to each kind that it does not know.
				s.Namespace = ""
			}
			return s
		},
	} {
		lost = slices.DeleteFunc(lost, func(o *inventory.Object) bool { return c.taken[o] })
		found = slices.DeleteFunc(found, func(o *inventory.Object) bool { return c.taken[o] })
		candidates, groups := groupBy(found, key), groupBy(lost, key)
		for _, o := range lost {
			if k := key(o); groups[k] != nil {
				c.pairNearest(groups[k], candidates[k])
				delete(groups, k)
			}
		}
	}
}

// matchVariants pairs the objects that Kustomizations make of one manifest, once one of those has a partner.
func (c *comparison) matchVariants(lost, found []*inventory.Object) {
	type manifestKey struct {
		node *manifest.Node
		slot
	}
	key := func(o *inventory.Object) manifestKey { return manifestKey{o.Origin.Node, slotOf(o)} }
	if len(lost)+len(found) == 0 || len(c.earlier.Syncs)+len(c.later.Syncs) == 0 {
		return
	}
	befores, afters := map[manifestKey][]*inventory.Object{}, map[manifestKey][]*inventory.Object{}
	for _, m := range slices.Concat(c.converted, c.kept) {
		befores[key(m.after)], afters[key(m.before)] = append(befores[key(m.after)], m.before), append(afters[key(m.before)], m.after)
	}
	for _, o := range found {
		if others := befores[key(o)]; len(others) > 0 && !leftItsCluster(match{closestTo(o, others), o}) {
			c.pair(closestTo(o, others), o)
		}
	}
	for _, o := range lost {
		if others := afters[key(o)]; len(others) > 0 && !leftItsCluster(match{o, closestTo(o, others)}) {
			c.pair(o, closestTo(o, others))
		}
	}
}

// matchCopies pairs a new Flux v2 release with a legacy one that was left in place.
func (c *comparison) matchCopies(found []*inventory.Object) {
	found = only(found, fluxapi.IsRelease)
	if len(found) == 0 {
		return
	}
	var staying []*inventory.Object
	for _, m := range c.kept {
		if fluxapi.IsLegacy(m.before.ID) {
			staying = append(staying, m.before)
		}
	}
	byIdentity, byName := groupBy(staying, c.helmIdentity), groupBy(staying, (*inventory.Object).Key)
	for _, o := range found {
		candidates := slices.DeleteFunc(slices.Concat(byIdentity[c.helmIdentity(o)], byName[o.Key()]), func(legacy *inventory.Object) bool {
			return leftItsCluster(match{legacy, o})
		})
		if len(candidates) > 0 {
			legacy := closestTo(o, candidates)
			c.pair(legacy, o)
			c.doubled = append(c.doubled, match{legacy, o})
		}
	}
}

// pairNearest pairs objects of one name, the closest first. People may split one release into one for each cluster,
// or join several, so what is left over then pairs with a partner that is taken.
func (c *comparison) pairNearest(lost, found []*inventory.Object) {
	type option struct {
		match
		closeness int
	}
	var options []option
	for _, before := range lost {
		for _, after := range found {
			if fluxapi.IsLegacy(before.ID) || before.ID.Group() == after.ID.Group() {
				options = append(options, option{match{before, after}, closeness(before, after)})
			}
		}
	}
	slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(b.closeness, a.closeness) })
	for _, o := range options {
		if !c.taken[o.before] && !c.taken[o.after] {
			c.pair(o.before, o.after)
		}
	}
	for _, o := range options {
		if c.byHand && (!c.taken[o.after] || (!c.taken[o.before] && !leftItsCluster(o.match))) {
			c.pair(o.before, o.after)
		}
	}
}

// leftItsCluster reports whether the later object belongs to known clusters only, and to none of the earlier one's.
func leftItsCluster(m match) bool {
	isAssumed := func(c *inventory.Cluster) bool { return c.Assumed }
	return !slices.ContainsFunc(m.after.Clusters, isAssumed) &&
		!slices.ContainsFunc(m.before.Clusters, func(c *inventory.Cluster) bool { return appliedBy(m.after, c) })
}

func closestTo(o *inventory.Object, others []*inventory.Object) *inventory.Object {
	return slices.MaxFunc(others, func(a, b *inventory.Object) int { return cmp.Compare(closeness(a, o), closeness(b, o)) })
}

// placeNames returns the parts of the names of an object's folder and clusters.
func placeNames(o *inventory.Object) []string {
	names := strings.Split(o.Folder(), "/")
	for _, c := range o.Clusters {
		names = append(names, strings.Split(c.Name, "/")...)
	}
	return subset.SortedSet(names)
}

// closeness is higher for objects of one known cluster, then for those whose folders and clusters share more names.
func closeness(a, b *inventory.Object) int {
	score := 0
	for _, c := range a.Clusters {
		if !c.Assumed && appliedBy(b, c) {
			score += 1000
		}
	}
	others := placeNames(b)
	for _, name := range placeNames(a) {
		if slices.Contains(others, name) {
			score += 10
		}
	}
	if manifest.Equal(manifest.Get(a.Read(), "spec", "values"), manifest.Get(b.Read(), "spec", "values")) {
		score++
	}
	return score
}

// helmIdentity is what Helm knows a release by.
func (c *comparison) helmIdentity(o *inventory.Object) fluxmodel.Reference {
	id := fluxmodel.ReadIdentity(o, o.Namespace(), c.target)
	return fluxmodel.Reference{Kind: "release", Namespace: id.Namespace, Name: id.Name}
}

// only returns the objects of some kinds, in a new slice.
func only(objects []*inventory.Object, is func(manifest.ID) bool) []*inventory.Object {
	return subset.Where(objects, func(o *inventory.Object) bool { return is(o.ID) })
}

func groupBy[K comparable](objects []*inventory.Object, key func(*inventory.Object) K) map[K][]*inventory.Object {
	groups := make(map[K][]*inventory.Object, len(objects))
	for _, o := range objects {
		k := key(o)
		groups[k] = append(groups[k], o)
	}
	return groups
}
