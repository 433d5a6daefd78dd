package rescue

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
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

// sections are the keys under which a chart's values hold those of its subcharts, and so on for each of those.
type sections map[string]sections

// sectionsOf returns those of the subcharts that a record holds.
func sectionsOf(c *chart.Chart) sections {
	all := sections{}
	for _, sub := range c.Dependencies() {
		all[sub.Name()] = sectionsOf(sub)
	}
	return all
}

// removeGlobals changes a chart's values so that no section holds a copy of a global that it inherits. Helm overwrites
// such a copy anyway. Before 3.13 it also made them of a release's own globals, and stored those.
func (s sections) removeGlobals(values, inherited table) {
	for key, inner := range s {
		section := tableAt(values, key)
		removeKeys(section, table{globals: inherited})
		inner.removeGlobals(section, inherited)
	}
}

// removeKeys takes out of values each key that the other table sets, and each mapping that this leaves empty.
func removeKeys(values, other table) {
	for key, others := range other {
		nested, isTable := values[key].(table)
		otherTable, bothTables := others.(table)
		if isTable && bothTables {
			removeKeys(nested, otherTable)
		}
		if !bothTables || (isTable && len(nested) == 0) {
			delete(values, key)
		}
	}
}

// removeCopied takes out of a chart's values what Helm has copied there from a subchart's defaults. An entry is known to
// be such a copy if it equals the default, and another record of the chart lacks it.
func removeCopied(values, defaults table, records []table) {
	for key, fallback := range defaults {
		var nestedRecords []table
		isInAll := true
		for _, record := range records {
			_, isSet := record[key]
			nestedRecords, isInAll = append(nestedRecords, tableAt(record, key)), isInAll && isSet
		}
		nested, isTable := values[key].(table)
		if isTable {
			removeCopied(nested, tableAt(defaults, key), nestedRecords)
		}
		if !isInAll && (reflect.DeepEqual(values[key], fallback) || (isTable && len(nested) == 0)) {
			delete(values, key)
		}
	}
}
