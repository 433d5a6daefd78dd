package engine

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var tplCall = regexp.MustCompile(`\{\{[^}]*\btpl\b[^}]*`)

// selfExpanding returns a key whose text passes itself to tpl, directly or through others, or "". Helm does not limit
// that recursion, and Go cannot recover from the end of the stack.
func selfExpanding(values map[string]any) string {
	calls := map[string][]string{}
	findCalls(values, "", calls)
	// Keys that lead to no other are taken out until only cycles remain. A subchart sees its values without their prefix.
	for size := -1; size != len(calls); {
		size = len(calls)
		keys := slices.Collect(maps.Keys(calls))
		isKey := func(name string) bool {
			return slices.ContainsFunc(keys, func(key string) bool { return strings.HasSuffix(key, name) || strings.HasPrefix(key, name+".") })
		}
		maps.DeleteFunc(calls, func(_ string, named []string) bool { return !slices.ContainsFunc(named, isKey) })
	}
	if len(calls) == 0 {
		return ""
	}
	return slices.Min(slices.Collect(maps.Keys(calls)))[1:]
}

var valuesPath = regexp.MustCompile(`\.Values((?:\.\w+)+)`)

// findCalls records, by the dotted path of each text, the values that the text passes to tpl.
func findCalls(value any, path string, calls map[string][]string) {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			findCalls(item, path+"."+key, calls)
		}
	case []any:
		for i, item := range v {
			findCalls(item, path+"."+strconv.Itoa(i), calls)
		}
	case string:
		for _, m := range valuesPath.FindAllStringSubmatch(strings.Join(tplCall.FindAllString(v, -1), " "), -1) {
			calls[path] = append(calls[path], m[1])
		}
	}
}
