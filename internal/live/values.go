package live

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
)

// compareValues returns the keys of running values that the tree lacks or sets otherwise, and those that may come from
// a source that it does not hold.
func compareValues(repo *inventory.Repository, o *inventory.Object, running map[string]any) (differing, unknown []string) {
	release, complete := fluxmodel.ReadLegacy(repo, o), true
	_, wanted, skipped := release.Compose(func(l fluxmodel.Layer) (string, bool) {
		if l.Kind == fluxmodel.URL {
			if f := repo.FileForURL(l.Name); f != nil {
				return f.Text(), true
			}
		}
		// A chart's files are not read, so even an optional one leaves the values unknown.
		complete = complete && l.Kind != fluxmodel.ChartFile
		return fluxmodel.NewValueObjects(repo).Read(o, l)
	})
	complete = complete && len(skipped) == 0
	if !complete { // Only these are sure to win.
		wanted = release.InlineValues()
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
