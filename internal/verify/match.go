package verify

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// match is one object in both trees.
type match struct{ before, after *inventory.Object }

type matching struct {
	// converted are the legacy releases that became Flux v2 ones, and kept all other matches.
	converted, kept []match
	// doubled are the converted releases whose legacy form is there too.
	doubled     []match
	successors  map[*inventory.Object][]*inventory.Object
	gone, added []*inventory.Object
}

// slot is an object's name within its overlay, or else its file.
type slot struct {
	place, group string
	reference
}

func slotOf(o *inventory.Object) slot {
	s := slot{fileOf(o), o.ID.Group(), referenceTo(o)}
	if o.Overlay != nil {
		s.place = o.Overlay.Root.Dir + "/"
	}
	if isAnyRelease(o) {
		s.group, s.kind = fluxapi.HelmGroup, fluxapi.HelmRelease
	}
	return s
}

func isAnyRelease(o *inventory.Object) bool { return fluxapi.IsLegacy(o.ID) || fluxapi.IsRelease(o.ID) }

func (c *comparison) match() {
	c.successors = map[*inventory.Object][]*inventory.Object{}
	taken := make(map[*inventory.Object]bool, len(c.after.Objects))
	pair := func(before, after *inventory.Object) {
		taken[before], taken[after] = true, true
		if fluxapi.IsLegacy(before.ID) && fluxapi.IsRelease(after.ID) {
			c.converted, c.successors[before] = append(c.converted, match{before, after}), append(c.successors[before], after)
		} else {
			c.kept = append(c.kept, match{before, after})
		}
	}
	free := func(all []*inventory.Object) []*inventory.Object {
		return slices.DeleteFunc(slices.Clone(all), func(o *inventory.Object) bool { return taken[o] || c.broken[o.Overlay] })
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
			if i := slices.IndexFunc(candidates, func(a *inventory.Object) bool { return !taken[a] && fits(o, a, len(candidates) > 1) }); i >= 0 {
				pair(o, candidates[i])
			}
		}
	}
	if lost := free(c.before.Objects); len(lost) > 0 {
		c.matchMoved(lost, free(c.after.Objects), taken, pair)
	}
	c.matchCopies(free(c.after.Objects), pair)
	c.gone, c.added = free(c.before.Objects), free(c.after.Objects)
	c.findLeftovers()
}

// findLeftovers finds the converted releases whose legacy form was copied or moved, and is still there.
func (c *comparison) findLeftovers() {
	left := groupBy(slices.DeleteFunc(slices.Clone(c.added), func(o *inventory.Object) bool { return !fluxapi.IsLegacy(o.ID) }), (*inventory.Object).Key)
	for _, m := range c.converted {
		if slices.ContainsFunc(left[m.before.Key()], func(o *inventory.Object) bool { return !leftItsCluster(match{m.before, o}) }) {
			c.doubled = append(c.doubled, m)
		}
	}
}

// matchMoved pairs objects whose file, overlay or name changed: first by Helm's identity, then by less and less of
// their names.
func (c *comparison) matchMoved(lost, found []*inventory.Object, taken map[*inventory.Object]bool, pair func(before, after *inventory.Object)) {
	byName := func(o *inventory.Object) slot {
		s := slotOf(o)
		s.place = ""
		return s
	}
	for _, key := range []func(*inventory.Object) slot{
		func(o *inventory.Object) slot {
			if isAnyRelease(o) {
				return slot{reference: c.helmIdentity(o)}
			}
			return byName(o)
		},
		byName,
		func(o *inventory.Object) slot {
			if isAnyRelease(o) {
				return slot{reference: reference{name: o.ID.Name}}
			}
			return byName(o)
		},
	} {
		lost = slices.DeleteFunc(lost, func(o *inventory.Object) bool { return taken[o] })
		found = slices.DeleteFunc(found, func(o *inventory.Object) bool { return taken[o] })
		candidates, groups := groupBy(found, key), groupBy(lost, key)
		for _, o := range lost {
			if k := key(o); groups[k] != nil {
				c.pairNearest(groups[k], candidates[k], taken, pair)
				delete(groups, k)
			}
		}
	}
}

// matchCopies pairs a new Flux v2 release with a legacy one that was left in place.
func (c *comparison) matchCopies(found []*inventory.Object, pair func(before, after *inventory.Object)) {
	if found = slices.DeleteFunc(found, func(o *inventory.Object) bool { return !fluxapi.IsRelease(o.ID) }); len(found) == 0 {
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
			legacy := slices.MaxFunc(candidates, func(a, b *inventory.Object) int { return cmp.Compare(closeness(a, o), closeness(b, o)) })
			pair(legacy, o)
			c.doubled = append(c.doubled, match{legacy, o})
		}
	}
}

// pairNearest pairs objects of one name, the closest first. People may split one release into one for each cluster,
// or join several, so what is left over then pairs with a partner that is taken.
func (c *comparison) pairNearest(lost, found []*inventory.Object, taken map[*inventory.Object]bool, pair func(before, after *inventory.Object)) {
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
		if !taken[o.before] && !taken[o.after] {
			pair(o.before, o.after)
		}
	}
	for _, o := range options {
		if c.byHand && (!taken[o.after] || (!taken[o.before] && !leftItsCluster(o.match))) {
			pair(o.before, o.after)
		}
	}
}

// leftItsCluster reports whether the later object belongs to known clusters, and to none of the earlier one's.
func leftItsCluster(m match) bool {
	return !m.after.Clusters[0].Assumed && !slices.ContainsFunc(m.before.Clusters, func(c *inventory.Cluster) bool { return appliedBy(m.after, c) })
}

// closeness is higher for objects of one known cluster, then for those whose folders share more names.
func closeness(a, b *inventory.Object) int {
	score := 0
	for _, c := range a.Clusters {
		if !c.Assumed && appliedBy(b, c) {
			score += 1000
		}
	}
	folders := strings.Split(path.Dir(slotOf(b).place), "/")
	for name := range strings.SplitSeq(path.Dir(slotOf(a).place), "/") {
		if slices.Contains(folders, name) {
			score += 10
		}
	}
	if manifest.Equal(manifest.Get(a.Read(), "spec", "values"), manifest.Get(b.Read(), "spec", "values")) {
		score++
	}
	return score
}

// helmIdentity is what Helm knows a release by.
func (c *comparison) helmIdentity(o *inventory.Object) reference {
	r := readIdentity(o, c.target)
	if fluxapi.IsLegacy(o.ID) {
		r = ReadLegacy(c.before, o)
	}
	return reference{"release", r.Namespace, r.Name}
}

func groupBy[K comparable](objects []*inventory.Object, key func(*inventory.Object) K) map[K][]*inventory.Object {
	groups := make(map[K][]*inventory.Object, len(objects))
	for _, o := range objects {
		k := key(o)
		groups[k] = append(groups[k], o)
	}
	return groups
}
