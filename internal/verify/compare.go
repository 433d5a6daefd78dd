// Package verify compares a repository before and after a migration, and returns the differences as typed values.
//
// It pairs the objects of the two trees, and reads each side of a release with package fluxmodel. It shares no mapping
// with the converter, so that it can catch the converter's mistakes. It renders no chart: package render does that.
package verify

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/parallel"
)

// Pair is a legacy release and what it became.
type Pair struct{ Before, After fluxmodel.Release }

// Result is the outcome of a comparison.
type Result struct {
	Differences []Difference
	Pairs       []Pair
	// Stayed are the earlier tree's releases that are still legacy ones.
	Stayed []*inventory.Object
	// New are the later tree's Flux v2 releases that stand for no earlier one.
	New []*inventory.Object
}

// Compare returns the differences, in a fixed order. after comes from before.Later.
func Compare(before, after *inventory.Repository) []Difference {
	return Converted(before, after).Differences
}

// Converted checks the converter's work, which may add sources and nothing else.
func Converted(before, after *inventory.Repository) Result { return run(before, after, false) }

// ByHand checks a migration that people made. They may also add objects, remove Flux v1, and have Flux v2 apply other
// folders.
func ByHand(before, after *inventory.Repository) Result { return run(before, after, true) }

// HelmName returns the name under which Helm keeps a release of either Flux.
func HelmName(r *inventory.Repository, o *inventory.Object) string {
	return fluxmodel.ReadIdentity(o, o.Namespace(), fluxmodel.TargetOf(r)).Name
}

// comparison does not change once its objects are matched, so they are compared in parallel.
type comparison struct {
	before, after *inventory.Repository
	byHand        bool
	target        fluxapi.Target
	// namespaces are those of the later tree.
	namespaces inventory.Namespaces
	// broken are the earlier overlays that no longer build at all.
	broken map[*inventory.Overlay]bool
	matching
	sources *sourceIndex
	// rejections holds an entry for each new source: what the target would refuse in it.
	rejections map[*inventory.Object][]rejection
}

func run(before, after *inventory.Repository, byHand bool) Result {
	c := &comparison{before: before, after: after, byHand: byHand, target: fluxmodel.TargetOf(before), namespaces: after.Namespaces()}
	r := Result{Differences: c.builds()}
	c.match()
	c.checkNewSources()
	c.sources = newSourceIndex(c)

	results := parallel.Map(c.converted, c.release)
	var uses []use
	r.Pairs = make([]Pair, 0, len(results))
	for _, o := range results {
		r.Pairs = append(r.Pairs, *o.pair)
		r.Differences = append(r.Differences, o.differences...)
		uses = append(uses, o.uses...)
	}
	r.Differences = append(r.Differences, sharedCredentials(uses)...)
	r.Differences = append(r.Differences, c.stalePatches(r.Differences)...)
	r.Differences = append(r.Differences, slices.Concat(parallel.Map(c.kept, c.unchanged)...)...)
	c.added = c.withoutCopies(r.Pairs)
	r.Differences = append(r.Differences, c.goneAndNew()...)
	r.Differences = append(r.Differences, c.unusedSources(uses)...)
	for _, m := range c.kept {
		if fluxapi.IsLegacy(m.before.ID) && c.successors[m.before] == nil {
			r.Stayed = append(r.Stayed, m.before)
		}
	}
	r.New = only(c.added, fluxapi.IsRelease)
	r.Differences = withoutRepeats(r.Differences)
	return r
}
