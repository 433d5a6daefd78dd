package manifest

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// ParseAny is Parse for a file that need not be text. Bytes then gives back exactly what was read.
func ParseAny(path string, raw []byte) *File {
	f := Parse(path, raw)
	if f.Err != nil && !bytes.Equal(f.Bytes(), raw) {
		f.text, f.form = string(raw), form{}
	}
	return f
}

var lineWithBreak = regexp.MustCompile(`[^\r\n]*(\r\n|\r|\n|$)`)

// Replace returns the file with other values for some of its scalars, and every other byte kept, so that replacing
// them again restores the file. It reports false unless each scalar is written on one line with no escape, and means
// the new value in the same quotes.
func (f *File) Replace(values map[*Node]string) (*File, bool) {
	if len(values) == 0 {
		return f, true
	}
	lines := lineWithBreak.FindAllString(f.text, -1)
	lastFirst := func(a, b *Node) int { return cmp.Or(b.Line-a.Line, b.Column-a.Column) }
	for _, n := range slices.SortedFunc(maps.Keys(values), lastFirst) {
		line := []rune(lines[n.Line-1])
		start := min(n.Column-1, len(line))
		if n.Anchor != "" { // The node starts at its anchor, whose name may hold the value.
			start = min(start+len("&")+len(n.Anchor), len(line))
		}
		lines[n.Line-1] = string(line[:start]) + strings.Replace(string(line[start:]), n.Value, values[n], 1)
	}
	result := Parse(f.Path, f.form.encode(strings.Join(lines, "")))
	return result, slices.Equal(f.scalars(values), result.scalars(nil))
}

// scalars returns the values of all nodes in order, with some replaced.
func (f *File) scalars(replaced map[*Node]string) (all []string) {
	for _, doc := range f.Docs {
		Walk(doc, func(n *Node) { all = append(all, cmp.Or(replaced[n], n.Value)) })
	}
	return all
}
