package live

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// compareValues returns the keys of running values that the tree lacks or sets otherwise, and those that may come from
// a source that it does not hold.
func compareValues(repo *inventory.Repository, o *inventory.Object, running map[string]any) (differing, unknown []string) {
	inline := manifest.Get(o.Read(), "spec", "values")
	values, complete := repo.ValuesOf(o)
	if !complete { // Only these are sure to win.
		values = inline
	}
	wanted, _ := manifest.Data(values).(map[string]any)
	if manifest.IsSeq(inline) { // The first operators made a string under one key of each item.
		wanted = map[string]any{}
		for _, item := range manifest.Items(inline) {
			wanted[strings.TrimSpace(manifest.Str(item, "name"))] = strings.TrimSpace(manifest.Str(item, "value"))
		}
	}
	var walk func(prefix string, running, wanted map[string]any)
	walk = func(prefix string, running, wanted map[string]any) {
		for _, key := range slices.Sorted(maps.Keys(running)) {
			inner, isMap := running[key].(map[string]any)
			wantedInner, wantsMap := wanted[key].(map[string]any)
			switch {
			case isMap && (wantsMap || wanted[key] == nil):
				walk(prefix+key+".", inner, wantedInner)
			case sameValue(running[key], wanted[key]):
			case wanted[key] == nil && !complete:
				unknown = append(unknown, prefix+key)
			default:
				differing = append(differing, prefix+key)
			}
		}
	}
	walk("", running, wanted)
	return differing, unknown
}

// sameValue compares as JSON, where a number has one type.
func sameValue(running, wanted any) bool {
	raw, err := json.Marshal(running)
	var plain any
	return err == nil && json.Unmarshal(raw, &plain) == nil && reflect.DeepEqual(plain, wanted)
}
