package kustomization

import (
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// Hidden is a field with a variable whose value comes from a Secret, or is not known. The object has ${NAME} in the
// value's place. The value itself stays in this package, so that no report can show it.
type Hidden struct {
	Path images.Path
	// Variable is the name, and From the object that holds it or may do so.
	Variable, From string
	Unknown        bool
	// Compared is true once Settle has decided whether the field is as it was.
	Compared bool
	// Filled is true if ApplyIn has put the value into the object.
	Filled bool

	// text is the field before the substitution, and value after it.
	text  string
	value *manifest.Node
}

func (h Hidden) String() string {
	return fmt.Sprintf("%s has the variable %s, from %s", h.Path, h.Variable, h.From)
}

// Within reports whether the field is the one with a path of keys, or lies below that.
func (h Hidden) Within(field ...string) bool {
	return len(field) <= len(h.Path) && slices.Equal(h.Path[:len(field)], field)
}

// unshown are the fields whose content no command prints. Names, versions and URLs are in reports and in the journal.
var unshown = [][]string{
	{"spec", "values"}, {"spec", "postRenderers"}, {"spec", "postBuild"}, {"spec", "patches"}, {"data"}, {"stringData"},
}

func (h Hidden) withinAny(fields [][]string) bool {
	return slices.ContainsFunc(fields, func(field []string) bool { return h.Within(field...) })
}

// mayHoldValue reports whether the secret value can go into an object for the cluster.
func (h Hidden) mayHoldValue() bool { return !h.Unknown && h.value != nil && h.withinAny(unshown) }

// mayBe reports whether the field can have a value. Of an unknown one, only the text around the variables tells.
func (h Hidden) mayBe(value *manifest.Node) bool {
	if !h.Unknown || value == nil {
		return value != nil && manifest.Equal(h.value, value)
	}
	start, _, _ := strings.Cut(h.text, "$")
	end := h.text[strings.LastIndexAny(h.text, "$}")+1:]
	return strings.HasPrefix(manifest.Str(value), start) && strings.HasSuffix(manifest.Str(value), end)
}

// Settle compares the hidden fields of one of the state's objects with those at the same paths in another object, if
// they lie within one of the given fields. A field that is equal, or may be, gets the other's value, so that the two
// objects no longer differ in it. The other object shows that value anyway.
func (s *State) Settle(o, other *inventory.Object, within ...[]string) {
	hidden := s.Of(o).Hidden
	if len(hidden) == 0 {
		return
	}
	n, earlier := manifest.Expand(o.Node()), other.Read()
	for i, h := range hidden {
		was, is := h.Path.In(earlier), h.Path.In(n)
		if is == nil || !h.withinAny(within) {
			continue
		}
		possible := h.mayBe(was)
		// Where the other object has ${NAME} too, comparing the two would tell nothing.
		hidden[i].Compared = (!h.Unknown || !possible) && !manifest.Equal(was, is)
		if possible {
			*is = *was
		}
	}
	setNode(o, n)
}
