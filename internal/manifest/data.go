package manifest

import (
	"math"
	"strconv"
	"time"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Data returns a node as Kustomize hands it to the cluster: maps, slices, strings, booleans, nil, and float64 for
// every number, as after a trip through JSON.
func Data(n *Node) any {
	n = Resolve(n)
	switch {
	case IsNull(n):
		return nil
	case n.Kind == yaml.MappingNode:
		m := make(map[string]any, len(n.Content)/2)
		for _, f := range Fields(n) {
			m[f.Key.Value] = Data(f.Value)
		}
		return m
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			items[i] = Data(item)
		}
		return items
	case n.Tag == yaml.NodeTagString:
		return n.Value
	case n.Tag == yaml.NodeTagBool && (n.Value == "true" || n.Value == "false"):
		return n.Value == "true"
	case n.Tag == yaml.NodeTagInt:
		if i, err := strconv.Atoi(n.Value); err == nil && strconv.Itoa(i) == n.Value { // A leading zero would be octal.
			return float64(i)
		}
	}
	var value any
	if err := n.Decode(&value); err != nil {
		return n.Value
	}
	switch v := value.(type) {
	case int:
		return float64(v)
	case int64:
		return float64(v)
	case uint64:
		return float64(v)
	case float64:
		if math.IsNaN(v) {
			return n.Value // NaN would differ from itself.
		}
	case time.Time:
		return v.Format(time.RFC3339Nano)
	}
	return value
}

// Encode prints a node as a fresh YAML document, in block style.
func Encode(n *Node) string {
	p := &printer{style: defaultStyle}
	p.document(Expand(n))
	return p.out.String()
}
