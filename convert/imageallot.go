package convert

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"fluxmigrate/internal/manifest"
)

func demandsOf(users []*automated) (demands []*demand) {
	for _, a := range users {
		for _, c := range a.clusters {
			i := slices.IndexFunc(demands, func(d *demand) bool { return d.cluster == c && d.overlay == a.object.Overlay })
			if i < 0 {
				i, demands = len(demands), append(demands, &demand{cluster: c, overlay: a.object.Overlay})
			}
			demands[i].releases = append(demands[i].releases, &release{Object: a.object})
		}
	}
	return demands
}

// need is one object that some demands must find under one built name.
type need struct {
	kind string
	// names are tried in order.
	names []string
	// accepts judges a built name, and fits an object that is there already.
	accepts func(built manifest.ID) bool
	fits    func(imageObject) bool
	// exclusive is true if it would do harm in a cluster that does not need it.
	exclusive bool
}

// allotment is how a need is met.
type allotment struct {
	written, built manifest.ID
	options        []*option
}

// lacking returns the demands whose cluster has no fitting object under a name.
func (y *imageSupply) lacking(n need, built manifest.ID, demands []*demand) []*demand {
	return slices.DeleteFunc(slices.Clone(demands), func(d *demand) bool {
		return slices.ContainsFunc(y.has[d.cluster][n.kind], func(o imageObject) bool { return o.id == built && n.fits(o) })
	})
}

// allot finds a built name and the places that give it to every demand.
func (y *imageSupply) allot(n need, demands []*demand) (allotment, bool) {
	for _, o := range y.has[demands[0].cluster][n.kind] {
		if n.accepts(o.id) && n.fits(o) && len(y.lacking(n, o.id, demands)) == 0 {
			return allotment{built: o.id}, true
		}
	}
	// Any name that Kustomize leaves alone is better than one that it changes.
	var kept, renamed []allotment
	for _, name := range n.names {
		written := manifest.ID{Kind: n.kind, Namespace: y.sourceNamespace, Name: name}
		kept = append(kept, allotment{written: written, built: written})
		for _, o := range y.optionsFor(written, demands) {
			if built, ok := o.serves[demands[0]]; ok && built != written {
				renamed = append(renamed, allotment{written: written, built: built})
			}
		}
	}
	for _, to := range slices.Concat(kept, renamed) {
		if !n.accepts(to.built) {
			continue
		}
		open := y.lacking(n, to.built, demands)
		c := &cover{taken: map[slot]bool{}, options: slices.DeleteFunc(y.optionsFor(to.written, open), func(o *option) bool {
			return !y.isFree(o, to.written, to.built) || (n.exclusive && !onlyFor(o, open))
		})}
		// A cluster that automates nothing may not even have the CRDs.
		reachesOthers := func(o *option) int { return count([]bool{onlyFor(o, open)}, func(only bool) bool { return !only }) }
		if y.step.places.given == nil {
			slices.SortStableFunc(c.options, func(a, b *option) int { return reachesOthers(a) - reachesOthers(b) })
		}
		if c.serve(open) {
			to.options = c.chosen
			return to, true
		}
	}
	return allotment{}, false
}

func (y *imageSupply) optionsFor(id manifest.ID, demands []*demand) []*option {
	given := y.step.places.given
	if given == nil {
		return y.step.candidates(id, demands)
	}
	if len(given.arrivals) == 0 { // On the user's word, the clusters apply it.
		for _, c := range y.state.Clusters {
			given.arrivals = append(given.arrivals, arrival{cluster: c})
		}
	}
	options := y.step.candidates(id, demands)
	if o := y.step.option(given, id, demands); o != nil {
		options = slices.Insert(options, 0, o)
	}
	return options
}

// isFree reports whether an option serves under one built name only, and clashes with nothing.
func (y *imageSupply) isFree(o *option, written, built manifest.ID) bool {
	for _, id := range o.serves {
		if id != built {
			return false
		}
	}
	return !slices.ContainsFunc(o.arrivals, func(a arrival) bool {
		id := a.rename(written)
		return y.taken[slot{cluster: a.cluster, id: id}] || y.taken[slot{overlay: a.overlay, id: id}]
	})
}

func onlyFor(o *option, demands []*demand) bool {
	return !slices.ContainsFunc(o.arrivals, func(a arrival) bool {
		return !slices.ContainsFunc(demands, func(d *demand) bool { return d.cluster == a.cluster })
	})
}

// nameChoices returns a name for each list of words, and then one that nothing with another identity has.
func nameChoices(identity string, choices ...[]string) (all []string) {
	for _, parts := range choices {
		all = append(all, label(parts, maxObjectName))
	}
	sum := sha256.Sum256([]byte(identity))
	return append(slices.Compact(all), fmt.Sprintf("%s-%x", label(choices[0], 50), sum[:3]))
}
