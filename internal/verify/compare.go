// Package verify compares a repository before and after a migration, and returns the differences as typed values.
//
// It pairs the objects of the two trees, and reads each side of a release with package fluxmodel. It shares no mapping
// with the converter, so that it can catch the converter's mistakes. It renders no chart: package render does that.
package verify

import (
	"maps"
	"slices"
	"sync"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/parallel"
)

// Pair is a legacy release and what it became.
type Pair struct {
	Before, After fluxmodel.Release
	// Move is nil unless movedCharts declares another chart for the release. The later one is then compared with that.
	Move *fluxmodel.Chart
	// Unknown is true if a part of the later release is not known: a variable, or what its Kustomization builds.
	Unknown bool
}

// Result is the outcome of a comparison.
type Result struct {
	Differences []Difference
	Pairs       []Pair
	// Stayed are the earlier tree's releases that are still legacy ones.
	Stayed []*inventory.Object
	// New are the later tree's Flux v2 releases that stand for no earlier one.
	New []*inventory.Object
	// Successors holds, for each object of the earlier tree, those of the later one that stand for it.
	Successors map[*inventory.Object][]*inventory.Object
}

// Compare returns the differences, in a fixed order. after comes from before.Later.
func Compare(before, after *inventory.Repository) []Difference {
	return Converted(before, after).Differences
}

// Converted checks the converter's work, which may add sources and nothing else. It applies no Flux Kustomization.
func Converted(before, after *inventory.Repository) Result {
	return run(kustomization.Unapplied(before), kustomization.Unapplied(after), false)
}

// ByHand is Converted for changes that may also add objects, move them, and remove Flux v1.
func ByHand(before, after *inventory.Repository) Result {
	return run(kustomization.Unapplied(before), kustomization.Unapplied(after), true)
}

// Applied is ByHand or Converted for two trees whose Flux Kustomizations have been applied. It settles their hidden fields.
func Applied(before, after *kustomization.State, byHand bool) Result {
	return run(before, after, byHand)
}

// HelmName returns the name under which Helm keeps a release of either Flux.
func HelmName(r *inventory.Repository, o *inventory.Object) string {
	return fluxmodel.ReadIdentity(o, o.Namespace(), fluxmodel.TargetOf(r)).Name
}

// comparison does not change once its objects are matched, so they are compared in parallel.
type comparison struct {
	before, after *inventory.Repository
	// earlier and later say how Kustomizations apply the objects of those two.
	earlier, later *kustomization.State
	byHand         bool
	target         fluxapi.Target
	// namespaces are those of the later tree.
	namespaces inventory.Namespaces
	scopes     inventory.Scopes
	// retired are the known clusters in which Kustomizations have taken fluxd's place.
	retired map[string]bool
	// broken are the earlier overlays that no longer build at all.
	broken map[*inventory.Overlay]bool
	matching
	sources *sourceIndex
	// releases holds the later tree's, of either Flux, by namespace and name.
	releases                   map[string][]*inventory.Object
	earlierValues, laterValues func() fluxmodel.ValueObjects
	// rejections holds an entry for each new source: what the target would refuse in it.
	rejections map[*inventory.Object][]rejection
}

func run(earlier, later *kustomization.State, byHand bool) Result {
	before, after := earlier.Repository, later.Repository
	c := &comparison{
		before: before, after: after, earlier: earlier, later: later, byHand: byHand, target: fluxmodel.TargetOf(before),
		namespaces: after.Namespaces(), scopes: after.Scopes(), retired: retiredClusters(later),
		releases: groupBy(after.Releases(), (*inventory.Object).Key),
	}
	c.earlierValues = sync.OnceValue(func() fluxmodel.ValueObjects { return fluxmodel.NewValueObjects(before) })
	c.laterValues = sync.OnceValue(func() fluxmodel.ValueObjects { return fluxmodel.NewValueObjects(after) })
	r := Result{Differences: slices.Concat(c.builds(), c.failedKustomizations())}
	c.match()
	c.settleHidden()
	c.checkNewSources()
	c.sources = newSourceIndex(c)

	var uses []use
	r.Pairs = make([]Pair, 0, len(c.converted))
	for batch := range slices.Chunk(c.converted, 1024) { // Only one batch of pairs is then held twice.
		for _, o := range parallel.Map(batch, c.release) {
			r.Pairs = append(r.Pairs, *o.pair)
			r.Differences = append(r.Differences, o.differences...)
			uses = append(uses, o.uses...)
		}
	}
	r.Differences = append(r.Differences, sharedCredentials(uses)...)
	r.Differences = append(r.Differences, c.stalePatches(r.Differences)...)
	r.Differences = append(r.Differences, c.obstructed()...)
	c.added = c.withoutCopies(r.Pairs)
	r.Differences = append(r.Differences, c.others()...)
	r.Differences = append(r.Differences, c.unusedSources(uses)...)
	r.Successors = maps.Clone(c.successors)
	for _, m := range c.kept {
		r.Successors[m.before] = append(r.Successors[m.before], m.after)
		if fluxapi.IsLegacy(m.before.ID) && c.successors[m.before] == nil && len(r.Successors[m.before]) == 1 {
			r.Stayed = append(r.Stayed, m.before)
		}
	}
	r.New = only(c.added, fluxapi.IsRelease)
	r.Differences = withoutRepeats(slices.DeleteFunc(r.Differences, c.isInHiddenField))
	return r
}
