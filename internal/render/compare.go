package render

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// Differs is the rule for a release whose objects are not the same on both sides.
var Differs = rules.Declare(rules.Rule{
	ID: "rendered-difference", Severity: report.Blocker,
	Title:  "The chart renders other objects after the migration",
	Why:    "The first upgrade by Flux v2 makes this change in the cluster.",
	Remedy: "Correct the release's values, name or chart. The other findings on this release show which differs.",
})

const (
	// rerenders is how often the earlier side is rendered again to learn which fields are random.
	rerenders = 4
	// maxObjects keeps the report on one release short.
	maxObjects = 8
	random     = "(random)"
)

// withoutRandom blanks, on both sides, the fields in which a second rendering of the earlier side differs from the first.
func withoutRandom(old, now, again *rendering) (*rendering, *rendering) {
	first, second := old.data(), again.data()
	blanked := func(r *rendering) *rendering {
		next := &rendering{text: r.text}
		for _, o := range r.objects {
			if first[o.place] != nil && second[o.place] != nil {
				o.data, _ = blank(o.data, first[o.place], second[o.place]).(map[string]any)
			}
			next.objects = append(next.objects, o)
		}
		return next
	}
	return blanked(old), blanked(now)
}

func blank(target, first, second any) any {
	if reflect.DeepEqual(first, second) {
		return target
	}
	switch t := target.(type) {
	case map[string]any:
		a, _ := first.(map[string]any)
		b, _ := second.(map[string]any)
		if slices.Equal(slices.Sorted(maps.Keys(a)), slices.Sorted(maps.Keys(b))) || a["kind"] != nil {
			next := make(map[string]any, len(t))
			for key, value := range t {
				next[key] = blank(value, a[key], b[key])
			}
			return next
		}
	case []any:
		a, _ := first.([]any)
		if b, _ := second.([]any); len(a) == len(b) {
			next := slices.Clone(t)
			for i := range min(len(t), len(a)) {
				next[i] = blank(t[i], a[i], b[i])
			}
			return next
		}
	}
	return random
}

func differences(old, now *rendering, showValues bool) []string {
	texts, later, differing := goneAndNew(old, now), now.data(), 0
	for _, o := range old.objects {
		if later[o.place] == nil || reflect.DeepEqual(o.data, later[o.place]) {
			continue
		}
		changes := verify.Diff(withoutEmptyMetadata(o.data), withoutEmptyMetadata(later[o.place]), showValues)
		if len(changes) > 0 {
			differing++
		}
		for _, change := range changes {
			if differing <= maxObjects {
				texts = append(texts, fmt.Sprintf("%s: %s", o, change))
			}
		}
	}
	if differing > maxObjects {
		texts = append(texts, fmt.Sprintf("%d more objects differ", differing-maxObjects))
	}
	return texts
}

// firstFew lists the start of what may be many things.
func firstFew(texts []string) string {
	if len(texts) > maxObjects {
		texts = append(texts[:maxObjects:maxObjects], fmt.Sprintf("%d more", len(texts)-maxObjects))
	}
	return rules.List(texts)
}

// withoutEmptyMetadata leaves out labels and annotations that hold nothing, as post-rendering may.
func withoutEmptyMetadata(data map[string]any) map[string]any {
	metadata, ok := data["metadata"].(map[string]any)
	if !ok {
		return data
	}
	data, metadata = maps.Clone(data), maps.Clone(metadata)
	for _, key := range []string{"labels", "annotations"} {
		if entries, _ := metadata[key].(map[string]any); len(entries) == 0 {
			delete(metadata, key)
		}
	}
	data["metadata"] = metadata
	return data
}

// isDeletable is false for an object that Helm leaves in the cluster when a chart no longer renders it.
func (o object) isDeletable() bool {
	return !o.isHook() && textAt(o.data, "metadata", "annotations", "helm.sh/resource-policy") != "keep"
}

// deletions names the objects that an upgrade deletes, among them those that get another name.
func deletions(old, now *rendering) (names []string) {
	identity := func(o object) [3]string { return [3]string{o.kind, textAt(o.data, "metadata", "namespace"), o.name()} }
	stays := map[[3]string]bool{}
	for _, o := range now.objects {
		stays[identity(o)] = stays[identity(o)] || !o.isHook()
	}
	for _, o := range old.objects {
		if o.isDeletable() && !stays[identity(o)] {
			names = append(names, o.String())
		}
	}
	return names
}

func goneAndNew(old, now *rendering) []string {
	var texts []string
	earlier, later := old.data(), now.data()
	for _, o := range old.objects {
		if later[o.place] == nil {
			texts = append(texts, fmt.Sprintf("%s is no longer rendered", o))
		}
	}
	for _, o := range now.objects {
		if earlier[o.place] == nil {
			texts = append(texts, fmt.Sprintf("%s is new", o))
		}
	}
	return texts
}
