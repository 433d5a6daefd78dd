// Package kustomization says what kustomize-controller applies for the Flux v2 Kustomizations of a repository.
//
// It takes the controller's steps: write a kustomization.yaml for the path (generate.go), build it (build.go), and fill
// in the postBuild variables (substitute.go). It follows the Kustomizations that others apply (sync.go). Both `verify`
// and the cut-over read objects through it. It makes no request, and decrypts nothing.
package kustomization

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// State is a repository in which each object that a Kustomization applies is as the cluster gets it. An object that
// Kustomizations change in several ways is there once for each. One that their patches delete is not there.
type State struct {
	*inventory.Repository
	Syncs []*Sync
	// Pathless are the Kustomizations whose path is no folder here, and whose source may be this repository or another.
	Pathless []*inventory.Object
	applied  map[*inventory.Object]*Applied
	secrets  []string
}

// Applied says how an object reaches the cluster. It is zero for one that no Kustomization applies.
type Applied struct {
	// By are the Kustomizations that apply it.
	By []*inventory.Object
	// Hidden are the fields that have variables whose values are secret or not known.
	Hidden []Hidden
	// Failure says why one of By applies nothing, or is "". The object may then lack that Kustomization's changes.
	Failure string
}

// Cluster is what a running cluster tells.
type Cluster struct {
	Target fluxapi.Target
	// Kustomizations are those to start from. A later one counts only if no earlier one leads to its name.
	Kustomizations []*inventory.Object
	// Objects are ConfigMaps and Secrets that hold variables. One that is known not to exist is nil.
	Objects map[fluxmodel.Reference]*manifest.Node
}

// Unapplied returns a repository as if it had no Kustomization.
func Unapplied(r *inventory.Repository) *State { return &State{Repository: r} }

// Apply finds a repository's Kustomizations, and applies them. No value from a Secret enters the objects: see Hidden.
func Apply(r *inventory.Repository, target fluxapi.Target) *State {
	if !slices.ContainsFunc(r.Objects, func(o *inventory.Object) bool { return fluxapi.IsKustomization(o.ID) }) {
		return Unapplied(r)
	}
	b := newBuilder(r, target)
	syncs := b.findSyncs()
	for _, s := range syncs {
		s.Cluster = clusterOf(r, s, len(syncs))
	}
	state := b.state(syncs)
	state.Pathless = b.pathless
	return state
}

// ApplyIn applies the Kustomizations of a running cluster. The objects are to be sent to it, so they hold the values from
// Secrets, wherever no report shows the field.
func ApplyIn(r *inventory.Repository, c Cluster) *State {
	b := newBuilder(r, c.Target)
	b.live = &c
	s := newSync("", c.Kustomizations)
	b.follow(s)
	return b.state([]*Sync{s})
}

// Of returns how one of the state's objects is applied.
func (s *State) Of(o *inventory.Object) Applied {
	if a := s.applied[o]; a != nil {
		return *a
	}
	return Applied{}
}

// Reads reports whether the state has the objects of a Kustomization with the name of k. It lacks those of another repository.
func (s *State) Reads(k *inventory.Object) bool {
	return slices.ContainsFunc(s.Syncs, func(each *Sync) bool { return each.built[k.Key()] })
}

// Secrets returns the values from Secrets that ApplyIn has put into objects.
func (s *State) Secrets() []string { return s.secrets }

// state puts the objects of the syncs in the place of those from which they were made.
func (b *builder) state(syncs []*Sync) *State {
	if len(syncs) == 0 {
		return Unapplied(b.repo)
	}
	repo := *b.repo
	repo.Clusters, repo.Objects = slices.Clone(repo.Clusters), nil
	state := &State{Repository: &repo, Syncs: syncs, applied: map[*inventory.Object]*Applied{}, secrets: b.secrets}
	var made []*inventory.Object
	byPlace := map[place][]*inventory.Object{}
	for _, s := range syncs {
		own := s.Cluster
		if own == nil {
			own = &inventory.Cluster{Name: s.Name, Assumed: true, DefaultNamespace: repo.Config.DefaultNamespace}
			repo.Clusters = append(repo.Clusters, own)
		}
		for _, out := range s.outputs {
			clusters := []*inventory.Cluster{own}
			if s.Cluster == nil { // It may stand for any of the known clusters that had the object.
				clusters = append(slices.DeleteFunc(slices.Clone(out.object.Clusters), isAssumed), own)
			}
			o := state.equalTo(out, byPlace[placeOf(out.object)])
			if o == nil {
				o = out.object
				o.Clusters, state.applied[o] = nil, &Applied{Hidden: out.hidden}
				made, byPlace[placeOf(o)] = append(made, o), append(byPlace[placeOf(o)], o)
			}
			state.add(o, clusters, out)
			s.applies[o] = true
		}
	}
	for _, o := range b.repo.Objects {
		if left := leftToFluxd(o, syncs); left != nil {
			repo.Objects = append(repo.Objects, left)
		}
		repo.Objects = append(repo.Objects, byPlace[placeOf(o)]...)
		delete(byPlace, placeOf(o))
	}
	isPlaced := func(o *inventory.Object) bool { return byPlace[placeOf(o)] == nil }
	repo.Objects = append(repo.Objects, slices.DeleteFunc(made, isPlaced)...)
	return state
}

// place is where an object is defined and built.
type place struct {
	node    *manifest.Node
	overlay *inventory.Overlay
}

func placeOf(o *inventory.Object) place { return place{o.Origin.Node, o.Overlay} }

func isAssumed(c *inventory.Cluster) bool { return c.Assumed }

// equalTo returns the object that is surely the same as an output, or nil.
func (s *State) equalTo(out output, candidates []*inventory.Object) *inventory.Object {
	for _, o := range candidates {
		if len(out.hidden)+len(s.applied[o].Hidden) == 0 && o.ID == out.object.ID && manifest.Equal(o.Node(), out.object.Node()) {
			return o
		}
	}
	return nil
}

func (s *State) add(o *inventory.Object, clusters []*inventory.Cluster, out output) {
	a := s.applied[o]
	a.By = append(a.By, out.by)
	if out.failure != "" {
		a.Failure = out.failure
	}
	for _, c := range clusters {
		if !slices.Contains(o.Clusters, c) {
			o.Clusters = append(o.Clusters, c)
		}
	}
}

// leftToFluxd returns an object for the clusters in which no Kustomization reads it, or nil if there is none.
func leftToFluxd(o *inventory.Object, syncs []*Sync) *inventory.Object {
	clusters, read := slices.Clone(o.Clusters), false
	for _, s := range syncs {
		if s.reads[o] {
			read = true
			clusters = slices.DeleteFunc(clusters, func(c *inventory.Cluster) bool {
				return c.Assumed || s.Cluster == nil || s.Cluster == c
			})
		}
	}
	if !read {
		return o
	}
	if len(clusters) == 0 {
		return nil
	}
	left := *o
	left.Clusters = clusters
	return &left
}
