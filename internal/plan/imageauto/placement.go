package imageauto

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
)

func demandsOf(users []*automated) []*place.Demand {
	return place.Demands(users, func(a *automated) (*inventory.Object, []*inventory.Cluster) { return a.object, a.clusters })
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
	options        []*place.Candidate
}

// lacking returns the demands whose cluster has no fitting object under a name.
func (y *imageSupply) lacking(n need, built manifest.ID, demands []*place.Demand) []*place.Demand {
	return slices.DeleteFunc(slices.Clone(demands), func(d *place.Demand) bool {
		return slices.ContainsFunc(y.has[d.Cluster][n.kind], func(o imageObject) bool { return o.id == built && n.fits(o) })
	})
}

// allot finds a built name and the places that give it to every demand.
func (y *imageSupply) allot(n need, demands []*place.Demand) (allotment, bool) {
	for _, o := range y.has[demands[0].Cluster][n.kind] {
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
			if built, ok := o.Serves[demands[0]]; ok && built != written {
				renamed = append(renamed, allotment{written: written, built: built})
			}
		}
	}
	for _, to := range slices.Concat(kept, renamed) {
		if !n.accepts(to.built) {
			continue
		}
		open := y.lacking(n, to.built, demands)
		options := slices.DeleteFunc(y.optionsFor(to.written, open), func(o *place.Candidate) bool {
			return !y.isFree(o, to.written, to.built) || (n.exclusive && !onlyFor(o, open))
		})
		// A cluster that automates nothing may not even have the CRDs.
		if y.folders.Given == nil {
			slices.SortStableFunc(options, func(a, b *place.Candidate) int { return place.FalseFirst(!onlyFor(a, open), !onlyFor(b, open)) })
		}
		if chosen, ok := place.Choose(options, open, map[place.Slot]bool{}); ok {
			to.options = chosen
			return to, true
		}
	}
	return allotment{}, false
}

func (y *imageSupply) optionsFor(id manifest.ID, demands []*place.Demand) []*place.Candidate {
	given := y.folders.Given
	if given == nil {
		return y.folders.Candidates(id, demands)
	}
	if len(given.Routes) == 0 { // On the user's word, the clusters apply it.
		for _, c := range y.state.Clusters {
			given.Routes = append(given.Routes, place.Route{Cluster: c})
		}
	}
	options := y.folders.Candidates(id, demands)
	if o := given.Candidate(id, demands); o != nil {
		options = slices.Insert(options, 0, o)
	}
	return options
}

// isFree reports whether an option serves under one built name only, and clashes with nothing.
func (y *imageSupply) isFree(o *place.Candidate, written, built manifest.ID) bool {
	for _, id := range o.Serves {
		if id != built {
			return false
		}
	}
	return !slices.ContainsFunc(o.Routes, func(a place.Route) bool {
		id := a.Rename(written)
		return y.taken[place.Slot{Cluster: a.Cluster, ID: id}] || y.taken[place.Slot{Overlay: a.Overlay, ID: id}]
	})
}

func onlyFor(o *place.Candidate, demands []*place.Demand) bool {
	return !slices.ContainsFunc(o.Routes, func(a place.Route) bool {
		return !slices.ContainsFunc(demands, func(d *place.Demand) bool { return d.Cluster == a.Cluster })
	})
}

// nameChoices returns a name for each list of words, and then one that nothing with another identity has.
func nameChoices(identity string, choices ...[]string) (all []string) {
	for _, parts := range choices {
		all = append(all, edit.Name(parts, edit.MaxName))
	}
	sum := sha256.Sum256([]byte(identity))
	return append(slices.Compact(all), fmt.Sprintf("%s-%x", edit.Name(choices[0], 50), sum[:3]))
}
