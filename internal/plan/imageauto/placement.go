package imageauto

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/subset"
)

func demandsOf(users []*automatedImage) []*place.Demand {
	return place.Demands(users, func(a *automatedImage) (*inventory.Object, []*inventory.Cluster) { return a.object, a.clusters })
}

// requirement is one object that some demands must find under one built name.
type requirement struct {
	kind string
	// names are tried in order.
	names []string
	// among returns those of a cluster's objects that may meet it.
	among func(*inventory.Cluster) []imageObject
	// accepts judges a built name, and fits an object that is there already.
	accepts func(built manifest.ID) bool
	fits    func(imageObject) bool
	// exclusive is true if it would do harm in a cluster that does not need it.
	exclusive bool
}

func (r requirement) metBy(o imageObject) bool { return r.accepts(o.id) && r.fits(o) }

// placement is how a requirement is met.
type placement struct {
	written, built manifest.ID
	folders        []*place.Candidate
}

// lacking returns the demands whose cluster has no fitting object under a name.
func (s *objectSet) lacking(r requirement, built manifest.ID, demands []*place.Demand) []*place.Demand {
	return subset.Where(demands, func(d *place.Demand) bool { return !slices.ContainsFunc(s.named(d.Cluster, built), r.fits) })
}

// findPlacement finds a built name and the places that give it to every demand.
func (s *objectSet) findPlacement(r requirement, demands []*place.Demand) (placement, bool) {
	for _, o := range r.among(demands[0].Cluster) {
		if r.metBy(o) && len(s.lacking(r, o.id, demands)) == 0 {
			return placement{built: o.id}, true
		}
	}
	// Any name that Kustomize leaves alone is better than one that it changes.
	var names []manifest.ID
	for _, name := range r.names {
		written := manifest.ID{Kind: r.kind, Namespace: edit.SourceNamespace(s.repo.Config), Name: name}
		if to, ok := s.place(r, placement{written: written, built: written}, demands); ok {
			return to, true
		}
		names = append(names, written)
	}
	for _, written := range names {
		for _, o := range s.candidatesFor(written, demands) {
			if built, serves := o.Serves[demands[0]]; serves && built != written {
				if to, ok := s.place(r, placement{written: written, built: built}, demands); ok {
					return to, true
				}
			}
		}
	}
	return placement{}, false
}

// place finds the folders for a placement that has its names.
func (s *objectSet) place(r requirement, to placement, demands []*place.Demand) (placement, bool) {
	if !r.accepts(to.built) {
		return to, false
	}
	open, needy := s.lacking(r, to.built, demands), map[*inventory.Cluster]bool{}
	for _, d := range open {
		needy[d.Cluster] = true
	}
	reachesOthers := func(o *place.Candidate) bool {
		return slices.ContainsFunc(o.Routes, func(a place.Route) bool { return !needy[a.Cluster] })
	}
	folders := s.candidatesFor(to.written, open)
	// A cluster that automates nothing may not even have the CRDs.
	if s.folders.Given == nil {
		slices.SortStableFunc(folders, func(a, b *place.Candidate) int { return place.FalseFirst(reachesOthers(a), reachesOthers(b)) })
	}
	var ok bool
	to.folders, ok = place.ChooseIf(folders, open, map[place.Slot]bool{}, func(o *place.Candidate) bool {
		return (!r.exclusive || !reachesOthers(o)) && s.isFree(o, to.written, to.built)
	})
	return to, ok
}

func (s *objectSet) candidatesFor(id manifest.ID, demands []*place.Demand) []*place.Candidate {
	given := s.folders.Given
	if given == nil {
		return s.folders.Candidates(id, demands)
	}
	if len(given.Routes) == 0 { // On the user's word, the clusters apply it.
		for _, c := range s.state.Clusters {
			given.Routes = append(given.Routes, place.Route{Cluster: c})
		}
	}
	folders := s.folders.Candidates(id, demands)
	if o := given.Candidate(id, demands); o != nil {
		folders = slices.Insert(folders, 0, o)
	}
	return folders
}

// isFree reports whether a folder serves under one built name only, and clashes with nothing.
func (s *objectSet) isFree(o *place.Candidate, written, built manifest.ID) bool {
	for _, id := range o.Serves {
		if id != built {
			return false
		}
	}
	return !slices.ContainsFunc(o.Routes, func(a place.Route) bool {
		id := a.Rename(written)
		return s.taken[place.Slot{Cluster: a.Cluster, ID: id}] || s.taken[place.Slot{Overlay: a.Overlay, ID: id}]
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
