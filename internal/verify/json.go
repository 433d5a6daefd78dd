package verify

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
)

// appendJSON encodes a node's data, with the keys in order. It leaves out one field, which may be zero. It also leaves
// out each text with a variable, as the type of its value is not known, and null, as Kubernetes does.
func appendJSON(out []byte, n *manifest.Node, skipped manifest.Field) (_ []byte, err error) {
	switch n = manifest.Resolve(n); {
	case isLeftOut(n):
		return append(out, "null"...), nil
	case manifest.IsMap(n):
		fields := slices.DeleteFunc(manifest.Fields(n), func(f manifest.Field) bool { return f == skipped || isLeftOut(f.Value) })
		slices.SortFunc(fields, func(a, b manifest.Field) int { return strings.Compare(a.Key.Value, b.Key.Value) })
		out = append(out, '{')
		for i := 0; i < len(fields) && err == nil; i++ {
			out, err = appendJSON(append(appendString(out, fields[i].Key.Value), ':'), fields[i].Value, skipped)
			out = append(out, ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}'), err
	case manifest.IsSeq(n):
		out = append(out, '[')
		for i := 0; i < len(n.Content) && err == nil; i++ {
			out, err = appendJSON(out, n.Content[i], skipped)
			out = append(out, ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']'), err
	case n.Tag == "!!str":
		return appendString(out, n.Value), nil
	}
	raw, err := json.Marshal(manifest.Data(n))
	return append(out, raw...), err
}

func isLeftOut(n *manifest.Node) bool { return manifest.IsNull(n) || hasVariable(manifest.Str(n)) }

func appendString(out []byte, text string) []byte {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		raw, _ := json.Marshal(text) // A string always encodes.
		return append(out, raw...)
	}
	return append(append(append(out, '"'), text...), '"')
}
