package edit

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
)

// recordKey is the annotation of a generated object that holds its record.
const recordKey = "migrate/written"

// record holds a digest of each field of a spec as it was generated, or of each item of a list. A later run can then tell
// an edit by hand, which differs from the record, from a change of the configuration, which makes the record out of date.
// It depends on that spec alone, and not on earlier runs.
type record map[string][]string

func digest(n *manifest.Node) string {
	data, _ := json.Marshal(manifest.Data(n)) // What cannot be encoded was not generated, and has another digest.
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:3])
}

// digests is nil for a field that is not there.
func digests(value *manifest.Node) (all []string) {
	if value != nil && !manifest.IsSeq(value) {
		return []string{digest(value)}
	}
	for _, item := range manifest.Items(value) {
		all = append(all, digest(item))
	}
	return all
}

func recordOf(object *manifest.Node) record {
	r := record{}
	for _, entry := range strings.Fields(manifest.Str(object, "metadata", "annotations", recordKey)) {
		field, list, _ := strings.Cut(entry, "=")
		r[field] = strings.Split(list, ",")
	}
	return r
}

func (r record) writeTo(object *manifest.Node) {
	var entries []string
	for _, field := range slices.Sorted(maps.Keys(r)) {
		if len(r[field]) > 0 {
			entries = append(entries, field+"="+strings.Join(r[field], ","))
		}
	}
	metadata := manifest.Open(object, "metadata")
	if manifest.Open(metadata, "annotations") == nil {
		manifest.Set(metadata, "annotations", manifest.Map())
	}
	manifest.Set(manifest.Open(metadata, "annotations"), recordKey, manifest.String(strings.Join(entries, " ")))
}

// Record notes in an object that a spec was generated for it, and returns the object.
func Record(object, spec *manifest.Node) *manifest.Node {
	r := record{}
	for _, f := range manifest.Fields(spec) {
		r[f.Key.Value] = digests(f.Value)
	}
	r.writeTo(object)
	return object
}

// IsRecorded reports whether an object has a record. One without is the user's.
func IsRecorded(object *manifest.Node) bool { return len(recordOf(object)) > 0 }

// WasWritten reports whether some fields of a spec are those that were generated for an object. With no fields, all count.
func WasWritten(object, spec *manifest.Node, fields ...string) bool {
	r := recordOf(object)
	if len(fields) == 0 {
		fields = append(slices.Collect(maps.Keys(r)), manifest.Keys(spec)...)
	}
	return !slices.ContainsFunc(fields, func(field string) bool { return !slices.Equal(r[field], digests(manifest.Get(spec, field))) })
}

// IsEdited reports whether one of some fields differs from its record. With no fields, all count, and so does the metadata.
func IsEdited(object *manifest.Node, fields ...string) bool {
	return !WasWritten(object, manifest.Get(object, "spec"), fields...) || (len(fields) == 0 && HasOwnMetadata(object))
}

// HasOwnMetadata reports whether someone has given a generated object labels or annotations.
func HasOwnMetadata(object *manifest.Node) bool {
	annotations := manifest.Keys(manifest.Get(object, "metadata", "annotations"))
	isOwn := func(key string) bool { return key != recordKey }
	return manifest.Get(object, "metadata", "labels") != nil || slices.ContainsFunc(annotations, isOwn)
}

// refresh brings a draft's object in line with the spec that would be generated now, but for some fields that are left.
// It returns the fields that it has changed, and those that it has not because they were edited by hand.
func refresh(object, wanted *manifest.Node, left []string) (updated, disputed []string) {
	r, spec := recordOf(object), manifest.Open(object, "spec")
	fields := slices.Concat(manifest.Keys(wanted), slices.Collect(maps.Keys(r)))
	for _, field := range subset.SortedSet(fields) {
		own, want := manifest.Get(spec, field), manifest.Get(wanted, field)
		isList := (own == nil || manifest.IsSeq(own)) && (want == nil || manifest.IsSeq(want))
		switch {
		case spec == nil || slices.Contains(left, field) || slices.Equal(r[field], digests(want)):
			continue
		case slices.Equal(digests(own), digests(want)):
		case slices.Equal(digests(own), r[field]):
			setField(spec, wanted, field, want)
			updated = append(updated, field)
		case isList:
			setField(spec, wanted, field, mergeItems(own, want, r[field]))
			updated = append(updated, field)
		default:
			disputed = append(disputed, field)
			continue
		}
		r[field] = digests(want)
		r.writeTo(object)
	}
	return updated, disputed
}

// mergeItems returns a list without the items that are no longer generated, and with those that newly are. It is nil if empty.
func mergeItems(own, wanted *manifest.Node, written []string) *manifest.Node {
	items := slices.DeleteFunc(slices.Clone(manifest.Items(own)), func(item *manifest.Node) bool {
		return slices.Contains(written, digest(item)) && !slices.Contains(digests(wanted), digest(item))
	})
	at := 0
	for _, item := range manifest.Items(wanted) {
		if i := slices.Index(digests(manifest.Seq(items...)), digest(item)); i >= 0 {
			at = i + 1
		} else if !slices.Contains(written, digest(item)) { // Otherwise it was deleted by hand.
			items, at = slices.Insert(items, at, item), at+1
		}
	}
	if len(items) == 0 {
		return nil
	}
	return manifest.Seq(items...)
}

// setField gives a field a value, or removes it for nil. A new one goes where a generated spec has it.
func setField(spec, generated *manifest.Node, field string, value *manifest.Node) {
	switch {
	case value == nil:
		manifest.Take(spec, field)
	case manifest.Index(spec, field) >= 0:
		manifest.Set(spec, field, value)
	default:
		at := 0
		for _, earlier := range manifest.Keys(generated)[:max(manifest.Index(generated, field), 0)] {
			at = max(at, manifest.Index(spec, earlier)+1)
		}
		manifest.Insert(spec, at, manifest.Pair(field, value))
	}
}

// DropItems takes some items out of a list in the spec of a draft's object, and out of its record.
func DropItems(object *manifest.Node, field string, items []*manifest.Node) {
	r, spec, gone := recordOf(object), manifest.Open(object, "spec"), digests(manifest.Seq(items...))
	setField(spec, nil, field, mergeItems(manifest.Get(spec, field), nil, gone))
	if len(r) > 0 {
		r[field] = slices.DeleteFunc(r[field], func(d string) bool { return slices.Contains(gone, d) })
		r.writeTo(object)
	}
}
