package verify

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/inventory"
)

// maxChanges keeps the report on one object short.
const maxChanges = 6

// change is one field that differs.
type change struct {
	// field is the path of keys, up to the first list.
	field []string
	// text names the field and the types of its values, and unmasked the values.
	text, unmasked string
}

// Diff describes the fields in which two decoded objects differ. It shows their values only on request.
func Diff(before, after any, showValues bool) []string {
	var texts []string
	for _, c := range diff(nil, before, after) {
		if showValues {
			c.text = c.unmasked
		}
		texts = append(texts, c.text)
	}
	return texts
}

// diff compares decoded YAML below a path.
func diff(root []string, before, after any) []change {
	r := &reporter{root: root}
	cmp.Equal(before, after, quotedTag, cmp.Reporter(r))
	if r.more > 0 {
		text := strings.TrimSpace(fmt.Sprintf("%s differs in %d more fields", strings.Join(root, "."), r.more))
		r.changes = append(r.changes, change{root, text, text})
	}
	return r.changes
}

// quotedTag lets an image's tag go from a number to the same text, as it must for Flux to update it.
var quotedTag = cmp.FilterPath(func(p cmp.Path) bool {
	step, ok := p.Last().(cmp.MapIndex)
	if !ok || !strings.HasSuffix(strings.ToLower(step.Key().String()), "tag") {
		return false
	}
	before, after := step.Values()
	if !before.IsValid() || !after.IsValid() {
		return false
	}
	number, isNumber := before.Interface().(float64)
	return isNumber && after.Interface() == fmt.Sprint(number)
}, cmp.Ignore())

type reporter struct {
	root    []string
	path    cmp.Path
	changes []change
	more    int
}

func (r *reporter) PushStep(step cmp.PathStep) { r.path = append(r.path, step) }
func (r *reporter) PopStep()                   { r.path = r.path[:len(r.path)-1] }

func (r *reporter) Report(result cmp.Result) {
	if result.Equal() {
		return
	}
	if len(r.changes) == maxChanges {
		r.more++
		return
	}
	field, name, inList := slices.Clone(r.root), strings.Join(r.root, "."), false
	for _, step := range r.path {
		switch s := step.(type) {
		case cmp.MapIndex:
			key := s.Key().String()
			name = strings.TrimPrefix(name+"."+key, ".")
			if !inList {
				field = append(field, key)
			}
		case cmp.SliceIndex:
			left, right := s.SplitKeys()
			name, inList = fmt.Sprintf("%s[%d]", name, max(left, right)), true
		}
	}
	before, after := r.path.Last().Values()
	text := fmt.Sprintf("%s: was %s, is %s", name, typeOf(before), typeOf(after))
	if typeOf(before) == typeOf(after) {
		text = fmt.Sprintf("%s: %s changed", name, typeOf(before))
	}
	r.changes = append(r.changes, change{field, text, fmt.Sprintf("%s: was %s, is %s", name, show(before), show(after))})
}

// typeOf is all that a report says of a value by default. It shows where the two dialects of YAML read one text differently.
func typeOf(v reflect.Value) string {
	if !v.IsValid() {
		return "unset"
	}
	switch v.Interface().(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case float64:
		return "a number"
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	}
	return "a string"
}

func show(v reflect.Value) string {
	if v.IsValid() {
		switch value := v.Interface().(type) {
		case bool:
			return strconv.FormatBool(value)
		case float64:
			return strconv.FormatFloat(value, 'f', -1, 64)
		case string:
			return strconv.Quote(value)
		}
	}
	return typeOf(v)
}

// addChange records a changed field of an object, with a text before that of the change.
func (n *recorder) addChange(aspect Aspect, at *inventory.Object, prefix string, c change) {
	n.add(aspect, at, c.field, "%s%s", prefix, c.text).Unmasked = prefix + c.unmasked
}
