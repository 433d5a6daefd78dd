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

func demandsOf(users []*automatedImage) []*place.Demand {
	return place.Demands(users, func(a *automatedImage) (*inventory.Object, []*inventory.Cluster) { return a.object, a.clusters })
}

// requirement is one object that some demands must find under one built name.
type requirement struct {
	kind string
	// names are tried in order.
	names []string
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
	return slices.DeleteFunc(slices.Clone(demands), func(d *place.Demand) bool {
		return slices.ContainsFunc(s.has[d.Cluster][r.kind], func(o imageObject) bool { return o.id == built && r.fits(o) })
	})
}

// findPlacement finds a built name and the places that give it to every demand.
func (s *objectSet) findPlacement(r requirement, demands []*place.Demand) (placement, bool) {
	for _, o := range s.has[demands[0].Cluster][r.kind] {
		if r.metBy(o) && len(s.lacking(r, o.id, demands)) == 0 {
			return placement{built: o.id}, true
		}
	}
	// Any name that Kustomize leaves alone is better than one that it changes.
	var kept, renamed []placement
	for _, name := range r.names {
		written := manifest.ID{Kind: r.kind, Namespace: edit.SourceNamespace(s.repo.Config), Name: name}
		kept = append(kept, placement{written: written, built: written})
		for _, o := range s.candidatesFor(written, demands) {
			if built, ok := o.Serves[demands[0]]; ok && built != written {
				renamed = append(renamed, placement{written: written, built: built})
			}
		}
	}
	for _, to := range slices.Concat(kept, renamed) {
		if !r.accepts(to.built) {
			continue
		}
		open := s.lacking(r, to.built, demands)
		folders := slices.DeleteFunc(s.candidatesFor(to.written, open), func(o *place.Candidate) bool {
			return !s.isFree(o, to.written, to.built) || (r.exclusive && !onlyFor(o, open))
		})
		// A cluster that automates nothing may not even have the CRDs.
		if s.folders.Given == nil {
			slices.SortStableFunc(folders, func(a, b *place.Candidate) int {
				return place.FalseFirst(!onlyFor(a, open), !onlyFor(b, open))
			})
		}
		if chosen, ok := place.Choose(folders, open, map[place.Slot]bool{}); ok {
			to.folders = chosen
			return to, true
		}
	}
	return placement{}, false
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
