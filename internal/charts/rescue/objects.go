package rescue

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/subset"
)

// object is one object of a manifest, or a hook.
type object struct {
	apiVersion, kind, namespace, name string
	// fields holds each value that is no mapping or list, with its type, by its path.
	fields map[string]string
}

func (o object) String() string { return o.kind + " " + o.name }

// isGone reports whether Kubernetes has removed the object's kind. Mending a stored manifest takes such objects out.
func (o object) isGone() bool {
	served, _ := hazard.Successor(o.apiVersion, o.kind, hazard.Newest)
	return served == ""
}

func newObject(data table) object {
	text := func(path ...string) string {
		value, _ := valueAt(data, path...).(string)
		return value
	}
	o := object{text("apiVersion"), text("kind"), text("metadata", "namespace"), text("metadata", "name"), map[string]string{}}
	o.addFields("", data)
	// The stored manifest may have had its removed APIs mended, and helm-controller labels what it deploys.
	o.fields["apiVersion"], _ = hazard.Successor(o.apiVersion, o.kind, hazard.Newest)
	maps.DeleteFunc(o.fields, func(path, _ string) bool { return strings.HasPrefix(path, "metadata.labels.helm.toolkit.fluxcd.io/") })
	return o
}

func (o object) addFields(path string, value any) {
	switch v := value.(type) {
	case nil:
	case table:
		if len(v) == 0 && path != "metadata.labels" && path != "metadata.annotations" {
			o.fields[path] = "{}"
		}
		for key, item := range v {
			o.addFields(strings.TrimPrefix(path+"."+key, "."), item)
		}
	case []any:
		if len(v) == 0 {
			o.fields[path] = "[]"
		}
		for i, item := range v {
			o.addFields(fmt.Sprintf("%s[%d]", path, i), item)
		}
	default:
		o.fields[path] = fmt.Sprintf("%T %v", v, v)
	}
}

func storedObjects(r *helmrelease.Release) (objects []object) {
	all := render.Manifest(r.Manifest)
	for _, hook := range r.Hooks {
		if hook != nil {
			all = append(all, render.Manifest(hook.Manifest)...)
		}
	}
	for _, data := range all {
		objects = append(objects, newObject(data))
	}
	return objects
}

// change is one way in which a rendering differs from the stored objects.
type change struct {
	text string
	// index is the object's place in the rendering, or -1 if that lacks it. path is "" for a whole object.
	index int
	path  string
}

func (c change) isLostObject() bool { return c.index < 0 }

// differsBetween reports whether two renderings of one chart differ in the field.
func (c change) differsBetween(a, b []object) bool {
	return c.path != "" && len(a) == len(b) && c.index < len(a) && a[c.index].fields[c.path] != b[c.index].fields[c.path]
}

func changesBetween(stored, rendered []object) (changes []change) {
	partners := pair(stored, rendered)
	for i, was := range stored {
		index := partners[i]
		if index < 0 {
			changes = append(changes, change{was.String() + " is not rendered", index, ""})
			continue
		}
		is := rendered[index]
		paths := slices.Concat(slices.Collect(maps.Keys(was.fields)), slices.Collect(maps.Keys(is.fields)))
		for _, path := range subset.SortedSet(paths) {
			if was.fields[path] != is.fields[path] {
				changes = append(changes, change{path + " of " + was.String(), index, path})
			}
		}
	}
	for index, is := range rendered {
		if !slices.Contains(partners, index) && !is.isGone() {
			changes = append(changes, change{is.String() + " is new", index, ""})
		}
	}
	return changes
}

// pair returns, for each stored object, the index of the rendered one that stands for it, or -1. A name may be random,
// so what is left over goes with the object of its kind that has the most fields in common.
func pair(stored, rendered []object) []int {
	partners, isTaken := slices.Repeat([]int{-1}, len(stored)), make([]bool, len(rendered))
	for _, byName := range []bool{true, false} {
		for i, was := range stored {
			if partners[i] >= 0 {
				continue
			}
			most := -1
			for index, is := range rendered {
				if isTaken[index] || is.kind != was.kind || (byName && (is.name != was.name || is.namespace != was.namespace)) {
					continue
				}
				if common := commonFields(was, is); common > most {
					partners[i], most = index, common
				}
			}
			if partners[i] >= 0 {
				isTaken[partners[i]] = true
			}
		}
	}
	return partners
}

func commonFields(a, b object) (count int) {
	for path, value := range a.fields {
		if b.fields[path] == value {
			count++
		}
	}
	return count
}
