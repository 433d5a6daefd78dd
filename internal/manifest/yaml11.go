package manifest

import (
	"fmt"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// oldBooleans are the words that YAML 1.1, and so Flux v1, reads as booleans and Kustomize as strings.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// IsOldBoolean reports whether a node is such a word, without quotes.
func IsOldBoolean(n *Node) bool {
	if len(n.Value) > len("yes") {
		return false
	}
	_, isWord := oldBooleans[n.Value]
	return isWord && n.Kind == yaml.ScalarNode && n.Style == 0
}

// Dialect lists the places in a document that Flux v1 and Kustomize read differently.
type Dialect struct {
	// Respelled are the scalars now written so that both read what Flux v1 did.
	Respelled []*Node
	// Overridden are the entries that were removed because the same key follows.
	Overridden []Field
	// BooleanKeys are keys such as `on`, which Flux v1 turned into "true". They are left as they are.
	BooleanKeys []*Node
	// BeforeMerge are keys that a later `<<` overrode under Flux v1, and no longer does. They are left as they are.
	BeforeMerge []*Node
}

// Respell edits a node so that Kustomize reads it as Flux v1 did.
func Respell(n *Node) Dialect {
	var d Dialect
	d.value(n)
	return d
}

// AsFluxV1 returns an expanded copy of a node, with the meaning that it had for Flux v1.
func AsFluxV1(n *Node) *Node {
	c := Expand(n)
	Respell(c)
	return c
}

// ReadAsFluxV1 is AsFluxV1 for reading only: it returns n itself where a copy would be the same.
func ReadAsFluxV1(n *Node) *Node {
	if ReadsAlike(n) {
		return n
	}
	return AsFluxV1(n)
}

// ReadsAlike reports whether Flux v1 and Kustomize plainly read a node the same, so that it needs no AsFluxV1.
func ReadsAlike(n *Node) bool {
	if n.Alias != nil || n.Anchor != "" {
		return false
	}
	if n.Kind == yaml.ScalarNode {
		return n.Style != 0 || (!IsOldBoolean(n) && n.Tag != tagTimestamp)
	}
	for i, child := range n.Content {
		if isKey := n.Kind == yaml.MappingNode && i%2 == 0; (isKey && child.Tag != yaml.NodeTagString) || !ReadsAlike(child) {
			return false
		}
	}
	return n.Kind != yaml.MappingNode || repeatedIn(n) == nil
}

func (d *Dialect) value(n *Node) {
	switch {
	case n.Kind == yaml.MappingNode:
		d.mapping(n)
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			d.value(item)
		}
	case n.Kind != yaml.ScalarNode || n.Style != 0:
	case n.Tag == tagTimestamp:
		Quote(n)
		d.Respelled = append(d.Respelled, n)
	default:
		if b, ok := oldBooleans[n.Value]; ok {
			n.Tag, n.Value = yaml.NodeTagBool, strconv.FormatBool(b)
			d.Respelled = append(d.Respelled, n)
		}
	}
}

func (d *Dialect) mapping(m *Node) {
	last := make(map[string]int, len(m.Content)/2)
	for i := 0; i < len(m.Content); i += 2 {
		d.key(m.Content[i])
		last[m.Content[i].Value] = i
	}
	kept := m.Content[:0]
	for i := 0; i < len(m.Content); i += 2 {
		f := Field{m.Content[i], m.Content[i+1]}
		if f.Key.Tag == tagMerge {
			d.merge(kept, f.Value)
		} else if f.Key.Kind == yaml.ScalarNode && last[f.Key.Value] != i {
			d.Overridden = append(d.Overridden, f)
			continue
		}
		d.value(f.Value)
		kept = append(kept, f.Key, f.Value)
	}
	m.Content = kept
}

func (d *Dialect) key(k *Node) {
	if k.Kind != yaml.ScalarNode || k.Style != 0 {
		return
	}
	switch k.Tag {
	case yaml.NodeTagInt, yaml.NodeTagFloat, yaml.NodeTagBool:
		var value any
		if k.Decode(&value) == nil {
			k.Value = fmt.Sprint(value)
		}
	case tagTimestamp:
	default:
		if _, ok := oldBooleans[k.Value]; ok {
			d.BooleanKeys = append(d.BooleanKeys, k)
		}
		return
	}
	Quote(k)
	d.Respelled = append(d.Respelled, k)
}

func (d *Dialect) merge(before []*Node, value *Node) {
	for i := 0; i < len(before); i += 2 {
		if slices.ContainsFunc(mergeSources(value), func(source *Node) bool {
			f := Lookup(source, before[i].Value)
			return f.Key != nil && !Equal(f.Value, before[i+1])
		}) {
			d.BeforeMerge = append(d.BeforeMerge, before[i])
		}
	}
}

// RepeatedKey returns the first key that its mapping has already, or nil. Kustomize refuses such a document.
func RepeatedKey(root *Node) (repeated *Node) {
	Walk(root, func(m *Node) {
		if repeated == nil && m.Kind == yaml.MappingNode {
			repeated = repeatedIn(m)
		}
	})
	return repeated
}

func repeatedIn(m *Node) *Node {
	if isSmallAndPlain(m) {
		return nil
	}
	seen := make(map[string]bool, len(m.Content)/2)
	for i := 0; i < len(m.Content); i += 2 {
		k := m.Content[i]
		if seen[k.Value] && k.Kind == yaml.ScalarNode {
			return k
		}
		seen[k.Value] = true
	}
	return nil
}
