package verify

import (
	"fmt"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// Aspect is one thing about a release, or its surroundings, that can differ.
type Aspect string

// The aspects in which Flux v2's defaults differ from the operator's.
const (
	Waiting           Aspect = "waiting"
	History           Aspect = "history"
	RollbackTimeout   Aspect = "rollback timeout"
	TestTimeout       Aspect = "test timeout"
	CRDUpgrades       Aspect = "CRD upgrades"
	FollowsCommits    Aspect = "following commits"
	Ownership         Aspect = "ownership"
	Namespace         Aspect = "creating the namespace"
	ServerSideApply   Aspect = "server-side apply"
	HookPostRendering Aspect = "post-rendering of hooks"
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
	// ValuesCopy is a source of values that must be copied into the release's namespace, outside the repository.
	ValuesCopy Aspect = "copy of values"
	// Presence is a release that is gone, new, or applied by other clusters.
	Presence Aspect = "presence"
	// Sources is a source or HelmChart that a cluster does not apply exactly once.
	Sources Aspect = "sources"
	// Validity is a new object that the target Flux would refuse.
	Validity Aspect = "validity"
	Build    Aspect = "build"
	// NewFields is a setting that the legacy release could not have, and that leaves its deployed objects alone.
	NewFields Aspect = "new fields"
	// Dependencies is a dependsOn that is never met.
	Dependencies Aspect = "dependencies"
	// Unapplied is an object that the repository's Kustomizations do not read, or may not bring to its cluster.
	Unapplied Aspect = "not applied"
	// Unknown is something that could not be compared: a variable, an encrypted value, or a source that is defined elsewhere.
	Unknown Aspect = "not known"
	// OtherObjects is a change to anything that was not converted.
	OtherObjects Aspect = "other objects"
)

// IsDefault reports whether Flux v2's defaults differ from the operator's in this aspect.
func (a Aspect) IsDefault() bool {
	return slices.Contains([]Aspect{
		Waiting, History, RollbackTimeout, TestTimeout, CRDUpgrades, FollowsCommits, Ownership,
		Namespace, ServerSideApply, HookPostRendering,
	}, a)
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
	// Message shows none of a release's values. It does not name Release.
	Message string
	// Unmasked is Message with the values that differ, for --show-values. It is "" if Message leaves out nothing.
	Unmasked string
	// Remedy is "" where the aspect says what to do.
	Remedy string
	// Minor is true for a safeguard or a detail that Flux's own migration guide leaves out too.
	Minor bool
	// Latent is true for a default that only a fresh install or a later chart meets, or whose effect rendering shows.
	Latent bool
}

// At reports whether the difference is in the field with this path of keys.
func (d Difference) At(field ...string) bool { return slices.Equal(d.Field, field) }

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

// recorder collects the differences that concern one object of the earlier tree, or none.
type recorder struct {
	subject *inventory.Object
	list    []Difference
}

// add records a difference at a field of an object. A built object has no lines, so those of its definition stand in.
func (n *recorder) add(aspect Aspect, at *inventory.Object, field []string, format string, args ...any) *Difference {
	d := Difference{Aspect: aspect, Object: at, Field: field, Message: fmt.Sprintf(format, args...)}
	d.File, d.Line = at.Position()
	if at.Origin.Node != nil {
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
