package manifest

import (
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// String makes a string node.
func String(s string) *Node { return scalar(yaml.NodeTagString, s) }

// Bool makes a boolean node.
func Bool(b bool) *Node { return scalar(yaml.NodeTagBool, strconv.FormatBool(b)) }

// Int makes an integer node.
func Int(i int64) *Node { return scalar(yaml.NodeTagInt, strconv.FormatInt(i, 10)) }

// Null makes a null node.
func Null() *Node { return scalar(yaml.NodeTagNull, "null") }

func scalar(tag, value string) *Node { return &Node{Kind: yaml.ScalarNode, Tag: tag, Value: value} }

// Seq makes a sequence.
func Seq(items ...*Node) *Node {
	return &Node{Kind: yaml.SequenceNode, Tag: yaml.NodeTagSeq, Content: items}
}

// Map makes a mapping. It leaves out each field with no value.
func Map(fields ...Field) *Node {
	m := &Node{Kind: yaml.MappingNode, Tag: yaml.NodeTagMap}
	m.Content = slices.Grow(m.Content, 2*len(fields))
	for _, f := range fields {
		if f.Value != nil {
			m.Content = append(m.Content, f.Key, f.Value)
		}
	}
	return m
}

// Pair makes a field.
func Pair(key string, value *Node) Field { return Field{String(key), value} }

// StringPair makes a field that holds a string, or that Map leaves out if the string is empty.
func StringPair(key, value string) Field {
	if value == "" {
		return Field{}
	}
	return Pair(key, String(value))
}

// Index returns the position of a key among a mapping's own entries, or -1.
func Index(m *Node, key string) int {
	if m == nil || m.Kind != yaml.MappingNode {
		return -1
	}
	for i := len(m.Content) - 2; i >= 0; i -= 2 {
		if m.Content[i].Value == key {
			return i / 2
		}
	}
	return -1
}

// Insert puts a field at a position of a mapping.
func Insert(m *Node, at int, f Field) { m.Content = slices.Insert(m.Content, at*2, f.Key, f.Value) }

// Take removes an entry and returns it. Its comments follow the key to wherever that is put.
func Take(m *Node, key string) Field {
	at := Index(m, key)
	if at < 0 {
		return Field{}
	}
	f := Field{m.Content[at*2], m.Content[at*2+1]}
	m.Content = slices.Delete(m.Content, at*2, at*2+2)
	return f
}

// Set gives a key of a mapping its value, and adds the key at the end if it is new.
func Set(m *Node, key string, value *Node) {
	at := Index(m, key)
	if at < 0 {
		m.Content = append(m.Content, String(key), value)
		return
	}
	m.Content[at*2+1] = Reuse(m.Content[at*2+1], value)
}

// Reuse returns a node with the data of value. Where old can stand for it, that is old, which keeps its spelling.
func Reuse(old, value *Node) *Node {
	switch {
	case old == nil:
		return value
	case Equal(old, value) && (!IsNull(old) || old.Value != ""):
		return old
	case old.Kind == yaml.ScalarNode && value.Kind == yaml.ScalarNode && old.Anchor == "":
		if old.Tag != value.Tag || old.Style&^(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle|yaml.LiteralStyle) != 0 {
			old.Style = value.Style
		}
		old.Tag, old.Value = value.Tag, value.Value
		return old
	}
	return value
}

// Literal makes a string node that is printed as a block of lines.
func Literal(s string) *Node {
	n := String(s)
	n.Style = yaml.LiteralStyle
	return n
}

// Quote makes a scalar a string with the same text.
func Quote(n *Node) { n.Tag, n.Style = yaml.NodeTagString, yaml.DoubleQuotedStyle }

// Copy returns a deep copy in which aliases point to the copied anchors.
func Copy(n *Node) *Node { return copyTree(n, nil) }

func countNodes(n *Node) int {
	count := 1
	for _, child := range n.Content {
		count += countNodes(child)
	}
	return count
}

func copyTree(root *Node, copied func(original, duplicate *Node)) *Node {
	var anchors map[*Node]*Node
	nodes := make([]Node, countNodes(root))
	links := make([]*Node, len(nodes)-1)
	var clone func(n *Node) *Node
	clone = func(n *Node) *Node {
		c, size := &nodes[0], len(n.Content)
		*c, nodes = *n, nodes[1:]
		if n.Anchor != "" {
			if anchors == nil {
				anchors = map[*Node]*Node{}
			}
			anchors[n] = c
		}
		if target := anchors[n.Alias]; target != nil {
			c.Alias = target
		}
		c.Content = nil
		if size > 0 {
			c.Content, links = links[:size:size], links[size:]
		}
		for i, child := range n.Content {
			c.Content[i] = clone(child)
		}
		if copied != nil {
			copied(n, c)
		}
		return c
	}
	return clone(root)
}

// Expand returns a copy with no alias, anchor, `<<`, repeated key, comment or flow style. It keeps the lines.
func Expand(n *Node) *Node {
	n = Resolve(n)
	c := &Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: n.Style &^ yaml.FlowStyle, Line: n.Line, Column: n.Column}
	if n.Kind == yaml.MappingNode {
		for _, f := range Fields(n) {
			c.Content = append(c.Content, Expand(f.Key), Expand(f.Value))
		}
		return c
	}
	for _, item := range n.Content {
		c.Content = append(c.Content, Expand(item))
	}
	return c
}

// Open returns the collection under a key, ready to be edited: an alias becomes a copy of what it stood for, and
// entries that `<<` brought in become the mapping's own. It returns nil if there is no such collection.
func Open(m *Node, key string) *Node {
	at := Index(m, key)
	if at < 0 {
		return nil
	}
	return OpenAt(m, at*2+1)
}

// OpenAt is Open for the node at an index of parent.Content.
func OpenAt(parent *Node, i int) *Node {
	n := parent.Content[i]
	if !IsMap(n) && !IsSeq(n) {
		return nil
	}
	if n.Alias != nil {
		n = Expand(n)
		parent.Content[i] = n
	}
	Unmerge(n)
	return n
}

// Unmerge replaces a mapping's `<<` by copies of the entries that it brought in.
func Unmerge(m *Node) {
	at := Index(m, "<<")
	if at < 0 {
		return
	}
	fields := Fields(m)
	Take(m, "<<")
	for _, f := range fields {
		if Index(m, f.Key.Value) < 0 {
			Insert(m, at, Field{Expand(f.Key), Expand(f.Value)})
			at++
		}
	}
}

// MergePatch returns base with a JSON merge patch applied, as RFC 7386 says. It shares nodes with both.
func MergePatch(base, patch *Node) *Node {
	if !IsMap(patch) {
		return patch
	}
	merged := Map(Fields(base)...)
	for _, f := range Fields(patch) {
		switch at := Index(merged, f.Key.Value); {
		case IsNull(f.Value):
			Take(merged, f.Key.Value)
		case at < 0:
			merged.Content = append(merged.Content, f.Key, MergePatch(nil, f.Value))
		default:
			merged.Content[at*2+1] = MergePatch(merged.Content[at*2+1], f.Value)
		}
	}
	return merged
}
