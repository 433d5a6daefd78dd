package manifest

import (
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Tags of scalars.
const (
	tagTimestamp = "!!timestamp"
	tagMerge     = "!!merge"
)

// Field is one entry of a mapping.
type Field struct{ Key, Value *Node }

// Resolve follows an alias to its anchor.
func Resolve(n *Node) *Node {
	for n != nil && n.Alias != nil {
		n = n.Alias
	}
	return n
}

// IsMap reports whether n is a mapping, or an alias of one.
func IsMap(n *Node) bool { return n != nil && Resolve(n).Kind == yaml.MappingNode }

// IsSeq reports whether n is a sequence, or an alias of one.
func IsSeq(n *Node) bool { return n != nil && Resolve(n).Kind == yaml.SequenceNode }

// IsScalar reports whether n is a scalar other than null, or an alias of one.
func IsScalar(n *Node) bool { return !IsNull(n) && Resolve(n).Kind == yaml.ScalarNode }

// IsNull reports whether n is missing or null.
func IsNull(n *Node) bool { return n == nil || Resolve(n).Tag == yaml.NodeTagNull }

// Fields returns the entries that count in a mapping: the last of equal keys, and those that `<<` brings in.
func Fields(m *Node) []Field {
	if !IsMap(m) {
		return nil
	}
	m = Resolve(m)
	fields := make([]Field, 0, len(m.Content)/2)
	if isSmallAndPlain(m) {
		for i := 0; i+1 < len(m.Content); i += 2 {
			fields = append(fields, Field{m.Content[i], m.Content[i+1]})
		}
		return fields
	}
	index := make(map[string]int, len(m.Content)/2)
	var merged []Field
	for i := 0; i+1 < len(m.Content); i += 2 {
		f := Field{Resolve(m.Content[i]), m.Content[i+1]}
		if f.Key.Tag == tagMerge {
			for _, source := range mergeSources(f.Value) {
				merged = append(merged, Fields(source)...)
			}
		} else if at, ok := index[f.Key.Value]; ok {
			fields[at] = f
		} else {
			index[f.Key.Value] = len(fields)
			fields = append(fields, f)
		}
	}
	for _, f := range merged {
		if _, ok := index[f.Key.Value]; !ok {
			index[f.Key.Value] = len(fields)
			fields = append(fields, f)
		}
	}
	return fields
}

// isSmallAndPlain reports whether a mapping has a few keys, all different, and none that is an alias or `<<`. Nearly all
// are so, and need no index of their keys.
func isSmallAndPlain(m *Node) bool {
	const few = 16
	if len(m.Content) > 2*few {
		return false
	}
	for i := 0; i < len(m.Content); i += 2 {
		key := m.Content[i]
		if key.Alias != nil || key.Tag == tagMerge {
			return false
		}
		for earlier := 0; earlier < i; earlier += 2 {
			if m.Content[earlier].Value == key.Value {
				return false
			}
		}
	}
	return true
}

func mergeSources(value *Node) []*Node {
	if IsSeq(value) {
		return Resolve(value).Content
	}
	return []*Node{value}
}

// Keys returns the keys of a mapping's Fields.
func Keys(m *Node) (keys []string) {
	for _, f := range Fields(m) {
		keys = append(keys, f.Key.Value)
	}
	return keys
}

// Lookup finds the entry at a path of keys, by the rules of Fields. Its nodes are nil if there is none.
func Lookup(n *Node, path ...string) Field {
	f := Field{Value: n}
	for _, key := range path {
		f = lookupKey(f.Value, key)
		if f.Key == nil {
			return Field{}
		}
	}
	return f
}

func lookupKey(m *Node, key string) Field {
	if !IsMap(m) {
		return Field{}
	}
	content := Resolve(m).Content
	var sources []*Node
	for i := len(content) - 2; i >= 0; i -= 2 {
		if k := Resolve(content[i]); k.Tag == tagMerge {
			sources = slices.Concat(mergeSources(content[i+1]), sources)
		} else if k.Value == key {
			return Field{k, content[i+1]}
		}
	}
	for _, source := range sources {
		if f := lookupKey(source, key); f.Key != nil {
			return f
		}
	}
	return Field{}
}

// Get returns the value at a path of keys with aliases followed, or nil.
func Get(n *Node, path ...string) *Node { return Resolve(Lookup(n, path...).Value) }

// Str returns the text of the scalar at a path of keys, or "".
func Str(n *Node, path ...string) string {
	if value := Get(n, path...); IsScalar(value) {
		return value.Value
	}
	return ""
}

// Items returns the items of the sequence at a path of keys, or nil.
func Items(n *Node, path ...string) []*Node {
	if value := Get(n, path...); IsSeq(value) {
		return value.Content
	}
	return nil
}

// Line returns the line of the key at a path, or of as much of the path as there is.
func Line(n *Node, path ...string) int {
	for ; len(path) > 0; path = path[:len(path)-1] {
		if key := Lookup(n, path...).Key; key != nil {
			return key.Line
		}
	}
	return n.Line
}

// Walk visits n and every node below it in the order of the text. It does not follow aliases.
func Walk(n *Node, visit func(*Node)) {
	visit(n)
	for _, child := range n.Content {
		Walk(child, visit)
	}
}

// Equal reports whether two nodes hold the same data, however they are written.
func Equal(a, b *Node) bool {
	if IsNull(a) || IsNull(b) {
		return IsNull(a) && IsNull(b)
	}
	a, b = Resolve(a), Resolve(b)
	switch {
	case a == b:
		return true
	case a.Kind != b.Kind:
		return false
	case a.Kind == yaml.MappingNode:
		left, right := Fields(a), map[string]*Node{}
		for _, f := range Fields(b) {
			right[f.Key.Value] = f.Value
		}
		return len(left) == len(right) && !slices.ContainsFunc(left, func(f Field) bool {
			other, ok := right[f.Key.Value]
			return !ok || !Equal(f.Value, other)
		})
	case a.Kind == yaml.SequenceNode:
		return slices.EqualFunc(a.Content, b.Content, Equal)
	case a.Tag == b.Tag && a.Value == b.Value:
		return true
	}
	return Data(a) == Data(b)
}
