package legacy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/suggest"
)

// ProblemKind says why a field was not read as it stands.
type ProblemKind int

// The kinds of problem.
const (
	// Ignored is a key that the operator did not read.
	Ignored ProblemKind = iota
	// WrongType is a value that the operator could not have read.
	WrongType
	// Unquoted is a number in place of a string, whose text leaves no doubt. It is read as that text.
	Unquoted
)

// Problem is one such field. Its message never holds the value of an unknown key.
type Problem struct {
	Kind ProblemKind
	// Path counts from spec. A list's index is a number in it.
	Path    []string
	Message string
}

// Read reads a legacy release, given as Flux v1 saw it.
func Read(object *manifest.Node) *Spec {
	s := &Spec{Generation: fluxapi.Generation(manifest.IDOf(object))}
	spec := manifest.Get(object, "spec")
	s.readMap(nil, spec, s.fields())
	if s.HelmVersion != "" && s.HelmVersion != "v2" && s.HelmVersion != "v3" {
		s.problem(WrongType, []string{"helmVersion"}, `is %q, and must be "v2" or "v3"`, s.HelmVersion)
	}
	for i, item := range s.list(spec, "valueFileSecrets") {
		ref := ValuesRef{Kind: Secret, List: "valueFileSecrets", Index: i}
		s.readMap([]string{ref.List, strconv.Itoa(i)}, item, []field{{"name", 1, 3, &ref.Name}})
		s.addRef(ref)
	}
	if s.Generation > 1 {
		for i, item := range s.list(spec, "valuesFrom") {
			s.readRef(i, item)
		}
	}
	switch values := manifest.Get(spec, "values"); {
	case manifest.IsMap(values), manifest.IsSeq(values) && s.Generation == 1:
		s.Values = values
	case !manifest.IsNull(values):
		s.wrongType([]string{"values"}, values, "a mapping")
	}
	return s
}

func (s *Spec) problem(kind ProblemKind, path []string, format string, args ...any) {
	name := "spec"
	for _, key := range path {
		if _, err := strconv.Atoi(key); err == nil {
			name += "[" + key + "]"
		} else {
			name += "." + key
		}
	}
	s.Problems = append(s.Problems, Problem{kind, slices.Clone(path), name + " " + fmt.Sprintf(format, args...)})
}

// typeNames says what a value with each of YAML's tags is. Any other is a string.
var typeNames = map[string]string{
	"!!map": "a mapping", "!!seq": "a list", "!!bool": "a boolean", "!!int": "a number", "!!float": "a number",
}

func (s *Spec) wrongType(path []string, n *manifest.Node, want string) {
	s.problem(WrongType, path, "is %s, and must be %s", cmp.Or(typeNames[n.Tag], "a string"), want)
}

func (s *Spec) list(spec *manifest.Node, key string) []*manifest.Node {
	if n := manifest.Get(spec, key); !manifest.IsNull(n) && !manifest.IsSeq(n) {
		s.wrongType([]string{key}, n, "a list")
	}
	return manifest.Items(spec, key)
}

func (s *Spec) readRef(index int, item *manifest.Node) {
	ref := ValuesRef{List: "valuesFrom", Index: index}
	path, fields := []string{ref.List, strconv.Itoa(index)}, ref.fields()
	for i, f := range fields {
		switch {
		case manifest.IsNull(manifest.Get(item, f.key)):
		case ref.Kind == "":
			ref.Kind = RefKind(f.key)
		default:
			fields[i].into = nil
			s.problem(Ignored, append(path, f.key), "was ignored, because the same item has %s", ref.Kind)
		}
	}
	s.readMap(path, item, fields)
	if ref.Kind != "" {
		s.addRef(ref)
	}
}

func (s *Spec) addRef(ref ValuesRef) {
	if ref.Name+ref.URL+ref.Path == "" {
		s.problem(WrongType, []string{ref.List, strconv.Itoa(ref.Index)}, "names nothing to read")
		return
	}
	s.ValuesFrom = append(s.ValuesFrom, ref)
}

func (s *Spec) readMap(path []string, m *manifest.Node, fields []field) {
	if !manifest.IsNull(m) && !manifest.IsMap(m) {
		s.wrongType(path, manifest.Resolve(m), "a mapping")
	}
	for _, entry := range manifest.Fields(m) {
		key, value := entry.Key.Value, manifest.Resolve(entry.Value)
		at := append(slices.Clip(path), key)
		switch i := slices.IndexFunc(fields, func(f field) bool { return f.key == key }); {
		case i < 0:
			s.problem(Ignored, at, "is not a field%s", s.hint(path, key, fields))
		case s.Generation < fields[i].since || s.Generation > fields[i].until:
			s.problem(Ignored, at, "is not a field of this API version, so the operator ignored it")
		case !manifest.IsNull(value):
			s.readValue(at, value, fields[i].into)
		}
	}
}

// hint suggests a key with a similar name beside the unknown one, or else one with the same name elsewhere.
func (s *Spec) hint(path []string, key string, fields []field) string {
	var keys []string
	for _, f := range fields {
		if s.Generation >= f.since && s.Generation <= f.until {
			keys = append(keys, f.key)
		}
	}
	if hint := suggest.Hint(key, keys); hint != "" {
		return hint
	}
	for _, other := range Paths(s.Generation) {
		if !strings.HasPrefix(other, "value") && (strings.HasSuffix(other, "."+key) || (other == key && len(path) > 0)) {
			return ` (did you mean "spec.` + other + `"?)`
		}
	}
	return ""
}

func (s *Spec) readValue(path []string, n *manifest.Node, into any) {
	switch into := into.(type) {
	case []field:
		s.readMap(path, n, into)
	case *string:
		*into = s.readString(path, n)
	case *bool:
		*into = IsTrue(s.readBool(path, n))
	case **bool:
		*into = s.readBool(path, n)
	case **int64:
		*into = s.readNumber(path, n)
	}
}

func (s *Spec) readString(path []string, n *manifest.Node) string {
	number, isNumber := manifest.Data(n).(float64)
	key := path[len(path)-1]
	switch {
	case n.Tag == "!!str":
		return n.Value
	case isNumber && (key == "version" || key == "ref") && strconv.FormatFloat(number, 'f', -1, 64) == n.Value:
		s.problem(Unquoted, path, "is the number %s, where the operator needs a string", n.Value)
		return n.Value
	case isNumber && (key == "version" || key == "ref"):
		s.problem(WrongType, path, "is the number %v, though it is written %s; it must be a string in quotes", number, n.Value)
	default:
		s.wrongType(path, n, "a string")
	}
	return ""
}

func (s *Spec) readBool(path []string, n *manifest.Node) *bool {
	if b, ok := manifest.Data(n).(bool); ok {
		return &b
	}
	s.wrongType(path, n, "true or false, without quotes")
	return nil
}

func (s *Spec) readNumber(path []string, n *manifest.Node) *int64 {
	number, ok := manifest.Data(n).(float64)
	key := path[len(path)-1]
	switch {
	case !ok && key == "timeout":
		s.wrongType(path, n, "a number of seconds")
	case !ok:
		s.wrongType(path, n, "a whole number")
	case number != math.Trunc(number) || math.Abs(number) > math.MaxInt32 || (number < 0 && key == "timeout"):
		s.problem(WrongType, path, "is %s, which is out of range", n.Value)
	default:
		whole := int64(number)
		return &whole
	}
	return nil
}
