package releases

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-openapi/jsonpointer"

	"fluxmigrate/internal/manifest"
)

// operation is one step of a JSON patch.
type operation struct {
	op, path string
	value    *manifest.Node
	// field is the setting that it changes.
	field field
}

func (o operation) node() *manifest.Node {
	n := manifest.Map(manifest.StringPair("op", o.op), manifest.StringPair("path", o.path))
	if o.value != nil {
		manifest.Set(n, "value", manifest.Copy(o.value))
	}
	return n
}

// pointerKeys splits a JSON pointer. Like Kustomize, it passes over any text before the first slash.
func pointerKeys(text string) []string {
	keys := strings.Split(text, "/")[1:]
	for i, key := range keys {
		keys[i] = jsonpointer.Unescape(key)
	}
	return keys
}

func sameOperations(a, b []operation) bool {
	return slices.EqualFunc(a, b, func(x, y operation) bool {
		return x.op == y.op && x.path == y.path && manifest.Equal(x.value, y.value)
	})
}

// operationsForAll returns those that make the writes in all of some releases, and records them as made. A write that
// would take different operations in different releases is left to addPatches.
func operationsForAll(releases []*release, writes settings) []operation {
	var all []operation
	for _, f := range fields {
		value := writes[f.path]
		if value == nil {
			continue
		}
		ops := operationsFor(releases[0].pass.have, f, value)
		for _, r := range releases[1:] {
			own := operationsFor(r.pass.have, f, value)
			samePath := len(ops) == 1 && len(own) == 1 && ops[0].path == own[0].path
			if samePath && ops[0].op != own[0].op && ops[0].value != nil && f.path != "valuesFrom" {
				ops[0].op, own[0].op = "add", "add" // It also replaces.
			}
			if !sameOperations(ops, own) {
				ops = nil
			}
		}
		if len(ops) == 0 {
			continue
		}
		all = appendOperations(all, ops)
		for _, r := range releases {
			r.pass.have.apply(settings{f.path: value})
		}
	}
	return all
}

// appendOperations folds a field into the mapping that an earlier operation adds.
func appendOperations(all, ops []operation) []operation {
	for i, earlier := range all {
		if rest, ok := strings.CutPrefix(ops[0].path, earlier.path); ok && strings.HasPrefix(rest, "/") && manifest.IsMap(earlier.value) {
			value := ops[0].value
			for _, key := range slices.Backward(pointerKeys(rest)) {
				value = manifest.Map(manifest.Pair(key, value))
			}
			all[i].value = manifest.MergePatch(earlier.value, value)
			return all
		}
	}
	return append(all, ops...)
}

func operationsFor(have settings, f field, value *manifest.Node) []operation {
	keys := f.keys()
	old := have[f.path]
	switch {
	case manifest.IsNull(value) && old == nil:
		return nil
	case manifest.IsNull(value):
		return []operation{{"remove", manifest.Pointer(keys...), nil, f}}
	case f.path == "valuesFrom" && old != nil:
		return listOperations(f, old.Content, value.Content)
	case old != nil:
		return []operation{{"replace", manifest.Pointer(keys...), value, f}}
	}
	for len(keys) > 2 && have[strings.Join(keys[1:len(keys)-1], ".")] == nil {
		keys, value = keys[:len(keys)-1], manifest.Map(manifest.Pair(keys[len(keys)-1], value))
	}
	return []operation{{"add", manifest.Pointer(keys...), value, f}}
}

// listOperations changes only the items that differ, so that the patch still follows its base.
func listOperations(f field, old, wanted []*manifest.Node) []operation {
	at, atEnd := 0, true
	for len(old) > 0 && len(wanted) > 0 && manifest.Equal(old[0], wanted[0]) {
		old, wanted, at = old[1:], wanted[1:], at+1
	}
	for len(old) > 0 && len(wanted) > 0 && manifest.Equal(old[len(old)-1], wanted[len(wanted)-1]) {
		old, wanted, atEnd = old[:len(old)-1], wanted[:len(wanted)-1], false
	}
	var ops []operation
	for i := range max(len(old), len(wanted)) {
		item := "/spec/valuesFrom/" + strconv.Itoa(at+min(i, len(wanted)))
		switch {
		case i >= len(wanted):
			ops = append(ops, operation{"remove", item, nil, f})
		case i >= len(old) && atEnd:
			ops = append(ops, operation{"add", "/spec/valuesFrom/-", wanted[i], f})
		case i >= len(old):
			ops = append(ops, operation{"add", item, wanted[i], f})
		case manifest.Equal(manifest.MergePatch(old[i], manifest.Map(manifest.Lookup(wanted[i], "name"))), wanted[i]):
			ops = append(ops, operation{"replace", item + "/name", manifest.Get(wanted[i], "name"), f})
		default:
			ops = append(ops, operation{"replace", item, wanted[i], f})
		}
	}
	return ops
}

// rewriteOperations puts new operations in the place of those on legacy settings. Those on values keep their text.
func rewriteOperations(list *manifest.Node, ops []operation) {
	var kept []*manifest.Node
	end := -1
	for i, n := range list.Content {
		if kindOfOperation(n) == neutralOp {
			kept = append(kept, n)
			continue
		}
		n = manifest.OpenAt(list, i)
		if manifest.Str(n, "op") == "test" {
			to, ok := translatePath(dottedPath(n), nil)
			if ok && !strings.HasPrefix(to, "spec.valuesFrom") && strings.HasPrefix(to, "spec.") {
				manifest.Set(n, "path", manifest.String(manifest.Pointer(strings.Split(to, ".")...)))
				kept = append(kept, n)
			}
			continue
		}
		next := slices.IndexFunc(ops, func(o operation) bool { return o.replaces(n) })
		if next < 0 { // Any that no later one stands for, so that this one's comments keep a place.
			next = slices.IndexFunc(ops, func(o operation) bool { return !slices.ContainsFunc(list.Content[i+1:], o.replaces) })
		}
		if next >= 0 {
			reuseOperation(n, ops[next])
			kept, ops = append(kept, n), slices.Delete(slices.Clone(ops), next, next+1)
		}
		end = len(kept)
	}
	if end < 0 {
		end = len(kept)
	}
	for i, o := range ops {
		kept = slices.Insert(kept, end+i, o.node())
	}
	if len(kept) == 0 { // Kustomize refuses an empty patch.
		kept = append(kept, operation{op: "test", path: "/kind", value: manifest.String("HelmRelease")}.node())
	}
	list.Content = kept
}

func dottedPath(op *manifest.Node) string {
	return strings.Join(pointerKeys(manifest.Str(op, "path")), ".")
}

// replaces reports whether an operation on a legacy field is the one that o comes from.
func (o operation) replaces(old *manifest.Node) bool {
	return manifest.Str(old, "op") != "test" && slices.ContainsFunc(o.field.statedBy(), func(from string) bool {
		return strings.HasPrefix(dottedPath(old)+".", "spec."+from+".")
	})
}

func reuseOperation(n *manifest.Node, o operation) {
	if manifest.Str(n, "op") != "add" || o.op != "replace" || o.field.path == "valuesFrom" || !o.replaces(n) {
		manifest.Set(n, "op", manifest.String(o.op))
	}
	manifest.Set(n, "path", manifest.String(o.path))
	manifest.Take(n, "from")
	if o.value == nil {
		manifest.Take(n, "value")
	} else {
		manifest.Set(n, "value", manifest.Copy(o.value))
	}
}
