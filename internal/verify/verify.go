// Package verify compares a repository before and after a migration. It reads each side by its own controller's rules
// and shares no mapping with the converter, so that it can catch the converter's mistakes.
package verify

import (
	"fmt"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/parallel"
)

// Aspect is one thing about a release, or its surroundings, that can differ.
type Aspect string

// The aspects in which Flux v2's defaults differ from the operator's.
const (
	Waiting         Aspect = "waiting"
	History         Aspect = "history"
	RollbackTimeout Aspect = "rollback timeout"
	TestTimeout     Aspect = "test timeout"
	CRDUpgrades     Aspect = "CRD upgrades"
	FollowsCommits  Aspect = "following commits"
	Ownership       Aspect = "ownership"
)

// The other aspects.
const (
	Identity     Aspect = "identity"
	ChartSource  Aspect = "chart"
	Credentials  Aspect = "credentials"
	ValueSources Aspect = "value sources"
	Values       Aspect = "values"
	Rollback     Aspect = "rollback"
	Tests        Aspect = "tests"
	Behaviour    Aspect = "behaviour"
	Ignoring     Aspect = "ignoring"
	Metadata     Aspect = "metadata"
	// Presence is a release that is gone, new, or applied by other clusters.
	Presence Aspect = "presence"
	// Sources is a source or HelmChart that a cluster does not apply exactly once.
	Sources Aspect = "sources"
	// Validity is a new object that the target Flux would refuse.
	Validity Aspect = "validity"
	Build    Aspect = "build"
	// OtherObjects is a change to anything that was not converted.
	OtherObjects Aspect = "other objects"
)

// IsDefault reports whether Flux v2's defaults differ from the operator's in this aspect.
func (a Aspect) IsDefault() bool {
	return slices.Contains([]Aspect{Waiting, History, RollbackTimeout, TestTimeout, CRDUpgrades, FollowsCommits, Ownership}, a)
}

// Change says what happened to the object of a Difference.
type Change int

// The kinds of Change.
const (
	// Changed is an object of the later tree that does something else, or an overlay that builds otherwise.
	Changed Change = iota
	// Removed is an object of the earlier tree that nothing replaces.
	Removed
	// Added is an object of the later tree that replaces nothing.
	Added
)

// Difference is one way in which the later tree does something else. Callers decide by its fields, never by Message.
type Difference struct {
	// Release is the legacy release of the earlier tree that is concerned, or nil.
	Release *inventory.Object
	// Overlay is the earlier tree's overlay that is concerned, or nil.
	Overlay *inventory.Overlay
	Aspect  Aspect
	Change  Change
	// Object is of the later tree, unless it was Removed. It is nil where an overlay's Build differs.
	Object *inventory.Object
	// Field is the path of keys in Object, up to the first list. It is empty if no one field differs.
	Field []string
	// File and Line are in the later tree. For what is gone, they are in the earlier one.
	File string
	Line int
	// Message shows no secret value. It does not name Release.
	Message string
	// Minor is true for a safeguard or a detail that Flux's own migration guide leaves out too.
	Minor bool
}

// At reports whether the difference is in the field with this path of keys.
func (d Difference) At(field ...string) bool { return slices.Equal(d.Field, field) }

// Pair is a legacy release and what it became.
type Pair struct{ Before, After Release }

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

// Converted judges the converter's work, which may add sources and nothing else.
func Converted(before, after *inventory.Repository) Result { return run(before, after, false) }

// ByHand judges a migration that people made. They may also add objects, remove Flux v1, and have Flux v2 apply other
// folders.
func ByHand(before, after *inventory.Repository) Result { return run(before, after, true) }

// comparison does not change once its objects are matched, so they are compared in parallel.
type comparison struct {
	before, after *inventory.Repository
	byHand        bool
	target        fluxapi.Target
	// broken are the earlier overlays that no longer build at all.
	broken map[*inventory.Overlay]bool
	matching
	supply *supply
	// faults holds an entry for each new source: what the target would refuse in it.
	faults map[*inventory.Object][]fault
}

func run(before, after *inventory.Repository, byHand bool) Result {
	c := &comparison{before: before, after: after, byHand: byHand}
	c.target, _ = fluxapi.ParseTarget(before.Config.FluxVersion) // The configuration was checked when it was read.
	r := Result{Differences: c.builds()}
	c.match()
	c.checkNewSources()
	c.supply = newSupply(c)

	outcomes := parallel.Map(c.converted, c.release)
	var uses []use
	r.Pairs = make([]Pair, 0, len(outcomes))
	for _, o := range outcomes {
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
	r.New = slices.DeleteFunc(slices.Clone(c.added), func(o *inventory.Object) bool { return !fluxapi.IsRelease(o.ID) })
	r.Differences = withoutRepeats(r.Differences)
	return r
}

// withoutRepeats keeps the first of the differences that read the same. Each cluster of a release may find it again.
func withoutRepeats(all []Difference) []Difference {
	type key struct {
		release       *inventory.Object
		overlay       *inventory.Overlay
		file, message string
		line          int
	}
	seen := map[key]bool{}
	return slices.DeleteFunc(all, func(d Difference) bool {
		k := key{d.Release, d.Overlay, d.File, d.Message, d.Line}
		repeated := seen[k]
		seen[k] = true
		return repeated
	})
}

// notes collects the differences that concern one object of the earlier tree, or none.
type notes struct {
	subject *inventory.Object
	list    []Difference
}

// add records a difference at a field of an object. A built object has no lines, so those of its definition stand in.
func (n *notes) add(aspect Aspect, at *inventory.Object, field []string, format string, args ...any) *Difference {
	d := Difference{Aspect: aspect, Object: at, Field: field, Message: fmt.Sprintf(format, args...)}
	if d.File, d.Line = at.Position(); at.Origin.Node != nil {
		d.Line = manifest.Line(at.Origin.Node, field...)
	}
	if n.subject != nil {
		d.Overlay = n.subject.Overlay
		if fluxapi.IsLegacy(n.subject.ID) {
			d.Release = n.subject
		}
	}
	n.list = append(n.list, d)
	return &n.list[len(n.list)-1]
}

func describe(o *inventory.Object) string { return o.ID.Kind + " " + o.ID.String() }

func fileOf(o *inventory.Object) string {
	file, _ := o.Position()
	return file
}
