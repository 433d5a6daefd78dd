package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/helmvalues"
)

// rendering is a chart's output.
type rendering struct {
	// text is the manifest as the templates wrote it, hooks included.
	text    string
	objects []object

	// The rest is known only for Flux v2's side.
	schema helmvalues.SchemaResult
	// failingHooks describes the hooks on which an upgrade fails.
	failingHooks []string
	// refusals and rewrites are what Kustomize fails on, and what it changes unasked.
	refusals []fluxmodel.Refusal
	rewrites []string
}

// object is one rendered object.
type object struct {
	place
	data map[string]any
}

// place tells an object from the others without its name, which may be random.
type place struct {
	template, kind string
	ordinal        int
}

func (o object) name() string { return textAt(o.data, "metadata", "name") }

func (o object) String() string { return fmt.Sprintf("%s %s (%s)", o.kind, o.name(), o.template) }

func (o object) isHook() bool { return fluxmodel.HookEvents(o.data) != nil }

func newRendering(documents []fluxmodel.Document) *rendering {
	var text strings.Builder
	for _, d := range documents {
		fmt.Fprintf(&text, "---\n# Source: %s\n%s\n", d.Template, strings.TrimSpace(d.Text))
	}
	return &rendering{text: text.String(), objects: objectsOf(documents)}
}

func objectsOf(documents []fluxmodel.Document) (objects []object) {
	count := map[place]int{}
	for _, d := range documents {
		for _, data := range d.Objects {
			p := place{template: d.Template, kind: textAt(data, "kind")}
			count[p]++
			p.ordinal = count[p]
			objects = append(objects, object{p, data})
		}
	}
	return objects
}

func (r *rendering) data() map[place]map[string]any {
	all := make(map[place]map[string]any, len(r.objects))
	for _, o := range r.objects {
		all[o.place] = o.data
	}
	return all
}

// at returns the value at a path of keys and list indexes, or nil.
func at(data any, path ...string) any {
	for _, key := range path {
		switch v := data.(type) {
		case map[string]any:
			data = v[key]
		case []any:
			i, err := strconv.Atoi(key)
			if err != nil || i < 0 || i >= len(v) {
				return nil
			}
			data = v[i]
		default:
			return nil
		}
	}
	return data
}

func textAt(data any, path ...string) string {
	text, _ := at(data, path...).(string)
	return text
}

// walk visits every string, in the order of the keys.
func walk(data any, path []string, visit func(path []string, text string)) {
	switch v := data.(type) {
	case string:
		visit(slices.Clone(path), v)
	case []any:
		for i, item := range v {
			walk(item, append(path, strconv.Itoa(i)), visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			walk(v[key], append(path, key), visit)
		}
	}
}
