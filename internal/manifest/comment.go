package manifest

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// WithLineComments returns the file with a comment beside each of some scalars, where a parser attaches it to that
// scalar. A comment that was there moves to the line above, collections around the scalar turn into block style, and
// a scalar that is no string gets quotes. It returns nil if that cannot be done.
func (f *File) WithLineComments(comments map[*Node]string) *File {
	d := f.Edit()
	// The edits keep every node in its place, so a scalar is found again by counting.
	places, place := map[int]string{}, 0
	var visit func(n *Node) bool
	visit = func(n *Node) bool {
		place++
		comment, holds := comments[n]
		if holds {
			places[place] = comment
			if own := d.Node(n); own.ShortTag() != yaml.NodeTagString || isBlockScalar(own) {
				Quote(own)
			}
		}
		for _, child := range n.Content {
			holds = visit(child) || holds
		}
		if holds && n.Style&yaml.FlowStyle != 0 {
			d.Node(n).Style &^= yaml.FlowStyle
		}
		return holds
	}
	for _, doc := range f.Docs {
		visit(doc)
	}
	block, problems := d.Result()
	if problems != nil || len(places) != len(comments) {
		return nil
	}
	block = Parse(f.Path, block.Bytes()) // Its nodes must have their own lines.
	result := &File{Path: f.Path, form: f.form, text: block.commented(block.nodesAt(places))}
	result.Docs, _, result.Err = parseText(result.text, nil)
	if result.Err != nil || !slices.EqualFunc(result.Docs, block.Docs, sameTree) {
		return nil
	}
	for n, comment := range result.nodesAt(places) {
		if n.LineComment != comment {
			return nil
		}
	}
	return result
}

// nodesAt returns the texts by their nodes, given them by their nodes' places in the file.
func (f *File) nodesAt(places map[int]string) map[*Node]string {
	found, place := map[*Node]string{}, 0
	for _, doc := range f.Docs {
		Walk(doc, func(n *Node) {
			place++
			if places[place] != "" {
				found[n] = places[place]
			}
		})
	}
	return found
}

// commented returns the text with each comment at the end of its scalar's line.
func (f *File) commented(comments map[*Node]string) string {
	eol := firstLineBreak(f.text)
	src := newSource(f.text + eol)
	var changes []splice
	for n, comment := range comments {
		end := src.end(n, 0)
		if old := strings.TrimSpace(src.line(end)); old != "" && old != comment {
			start := src.lineStart(src.start(n))
			changes = append(changes, splice{start, start, spaces(indentOf(src.line(start))) + old + eol})
		}
		changes = append(changes, splice{end, src.lineEnd(end), " " + comment})
	}
	slices.SortFunc(changes, func(a, b splice) int { return cmp.Compare(a.from, b.from) })
	return spliced(f.text, 0, len(f.text), changes)
}

// SingleQuote has a string printed in single quotes, which suit a regular expression.
func SingleQuote(n *Node) { n.Style = yaml.SingleQuotedStyle }
