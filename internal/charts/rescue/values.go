package rescue

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// table is a mapping of values. The functions here change only the one that they say they do.
type table = map[string]any

// globals is the key whose values Helm copies into the values of every subchart.
const globals = "global"

// leaf is a value that is no mapping, with the keys that lead to it.
type leaf struct {
	path  []string
	value any
}

func (l leaf) String() string { return strings.Join(l.path, ".") }

// leavesOf lists them in the order of their keys. It leaves out nulls, which remove a value and hold none.
func leavesOf(values table) (all []leaf) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		nested, isTable := values[key].(table)
		if !isTable && values[key] != nil {
			all = append(all, leaf{[]string{key}, values[key]})
		}
		for _, l := range leavesOf(nested) {
			all = append(all, leaf{append([]string{key}, l.path...), l.value})
		}
	}
	return all
}

// valueAt returns nil if there is none.
func valueAt(values table, path ...string) any {
	var value any = values
	for _, key := range path {
		nested, _ := value.(table)
		value = nested[key]
	}
	return value
}

func tableAt(values table, path ...string) table {
	nested, _ := valueAt(values, path...).(table)
	return nested
}

func (l leaf) isIn(values table) bool { return reflect.DeepEqual(valueAt(values, l.path...), l.value) }

// holdsAll reports whether values has each of the leaves.
func holdsAll(values table, leaves []leaf) bool {
	return !slices.ContainsFunc(leaves, func(l leaf) bool { return !l.isIn(values) })
}

// restore changes values so that each key which given sets has its original value again, or is absent.
// With no original, the mappings stay, since templates may read other keys of them.
func restore(values, given, original table) {
	for key, value := range given {
		nested, isTable := values[key].(table)
		before, wasSet := original[key]
		_, isSet := values[key]
		givenTable, givesTable := value.(table)
		switch {
		case !isSet || value == nil:
		case isTable && givesTable && (original == nil || tableAt(original, key) != nil):
			restore(nested, givenTable, tableAt(original, key))
		case wasSet:
			values[key] = before
		default:
			delete(values, key)
		}
	}
}

// removeCopiedGlobals changes a chart's values so that no section in them holds a copy of a global that it inherits.
// Helm overwrites such a copy anyway. Before 3.13 it also made them of a release's own globals, and stored those.
func removeCopiedGlobals(values, inherited table) {
	for key, value := range values {
		section, isTable := value.(table)
		if !isTable || key == globals {
			continue
		}
		if own := tableAt(section, globals); own != nil {
			subtract(own, inherited, func(_, _ any) bool { return true })
			if len(own) == 0 {
				delete(section, globals)
			}
		}
		removeCopiedGlobals(section, inherited)
	}
}

// subtract takes out of values each entry that matches the other table's, and each mapping that this empties.
func subtract(values, other table, matches func(value, others any) bool) {
	for key, others := range other {
		value, isSet := values[key]
		nested, isTable := value.(table)
		if otherTable, bothTables := others.(table); isTable && bothTables {
			subtract(nested, otherTable, matches)
			if len(nested) == 0 {
				delete(values, key)
			}
		} else if isSet && matches(value, others) {
			delete(values, key)
		}
	}
}
