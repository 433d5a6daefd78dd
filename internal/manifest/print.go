package manifest

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// printed is the text of one edited document and of the new ones beside it.
type printed struct {
	before, after []string
	own           string
	// tail holds the comments that found no entry to stand above.
	tail string
	// start and end are those of the text that own replaces.
	start, end  int
	style       style
	lostAlias   *Node
	unprintable bool
}

// printDocument prints twice. The first pass shows which comments lost their entry; the second puts them nearby.
func printDocument(src *source, doc *draftDoc, original *Node) *printed {
	l := src.layout(original)
	p := &printer{draft: doc, src: src, layout: l, style: l.style, copied: map[int]bool{}, shown: map[*entry]bool{}}
	p.out.Grow(2 * (l.end - l.start))
	pass := func() (out printed) {
		for _, n := range doc.before {
			out.before = append(out.before, p.fresh(n))
		}
		switch {
		case doc.reason != "":
			out.own = "# " + doc.reason + l.style.eol
			for line := range strings.Lines(p.capture(func() { p.copy(l.start, l.end, shift{}, nil) })) {
				out.own += "# " + line
			}
		case doc.removed:
		case doc.root == nil || (len(original.Content) == 0 && sameTree(doc.root, original)):
			out.own = p.capture(func() { p.copy(l.start, l.end, shift{}, nil) })
		case isBlockCollection(original):
			out.own = p.capture(func() { p.block(doc.root, l.entries[original.Content[0]].indent, "") })
		default:
			out.own = p.capture(func() { p.flow(doc.root, indentOf(src.line(src.lineStart(l.start))), false) })
		}
		for _, n := range doc.after {
			out.after = append(out.after, p.fresh(n))
		}
		return out
	}
	out := pass()
	if p.adoptOrphans() {
		out = pass()
		out.tail = p.capture(func() { p.orphansOf(nil, p.tailIndent) })
	}
	out.start, out.end, out.style, out.unprintable = l.start, l.end, l.style, l.unprintable
	for _, root := range slices.Concat(doc.before, []*Node{doc.root}, doc.after) {
		if root != nil && (root != doc.root || !doc.removed) {
			out.lostAlias = cmp.Or(out.lostAlias, lostAlias(root))
		}
	}
	return &out
}

// printer writes nodes. With no draft, every node is new.
type printer struct {
	draft  *draftDoc
	src    *source
	layout *layout
	style  style
	out    bytes.Buffer

	// copied holds the offsets of the remarks that were written, and shown the entries.
	copied map[int]bool
	shown  map[*entry]bool
	// orphans are lines to write above an entry, or for nil after the document.
	orphans    map[*entry][]string
	tailIndent int
}

func (p *printer) write(parts ...string) {
	for _, part := range parts {
		p.out.WriteString(part)
	}
}

// capture returns what write prints, in place of printing it.
func (p *printer) capture(write func()) string {
	mark := p.out.Len()
	write()
	text := string(p.out.Bytes()[mark:])
	p.out.Truncate(mark)
	return text
}

func (p *printer) fresh(root *Node) string { return p.capture(func() { p.document(root) }) }

func (p *printer) document(root *Node) {
	if isBlockCollection(root) && !p.style.json {
		p.block(root, 0, "")
		return
	}
	p.flow(root, 0, true)
	p.write(p.style.eol)
}

// original returns the node of the file that n is a copy of, if that is in the document being printed.
func (p *printer) original(n *Node) *Node {
	if p.draft == nil {
		return nil
	}
	return p.draft.origin[n]
}

// splice replaces a range of the source.
type splice struct {
	from, to int
	text     string
}

// spliced returns a range of a text with some changes, which are in order.
func spliced(text string, from, to int, changes []splice) string {
	if len(changes) == 0 {
		return text[min(from, to):to]
	}
	var b strings.Builder
	for _, c := range changes {
		b.WriteString(text[from:max(from, c.from)] + c.text)
		from = max(from, c.to)
	}
	return b.String() + text[min(from, to):to]
}

// splices reports whether n is its original with at most some one-line scalars changed, and returns those changes.
func (p *printer) splices(n, o *Node, inFlow bool, found []splice) ([]splice, bool) {
	if o == nil || p.draft.origin[n] != o || n.Kind != o.Kind || n.Anchor != o.Anchor || len(n.Content) != len(o.Content) {
		return nil, false
	}
	if n.Kind == yaml.ScalarNode && (n.Value != o.Value || n.Tag != o.Tag || n.Style != o.Style) {
		if isEmpty(o) || isBlockScalar(o) || isBlockScalar(n) || o.Style&yaml.TaggedStyle != 0 {
			return nil, false
		}
		return append(found, splice{p.src.content(o), p.src.end(o, 0), p.spell(n, inFlow)}), true
	}
	ok := n.Style == o.Style
	for i := 0; ok && i < len(n.Content); i++ {
		found, ok = p.splices(n.Content[i], o.Content[i], inFlow || n.Style&yaml.FlowStyle != 0, found)
	}
	return found, ok
}

// shift moves the lines that are indented by from or more, so that from becomes to.
type shift struct {
	from, to int
	// midLine is set where the first line's indent has been written already.
	midLine bool
}

// copy writes a range of the source.
func (p *printer) copy(from, to int, by shift, changes []splice) {
	for _, r := range p.layout.between(from, to) {
		p.copied[r.at] = true
	}
	text := &source{text: spliced(p.src.text, from, to, changes)}
	if by.from == by.to {
		p.write(text.text)
		return
	}
	for at := 0; at < len(text.text); at = text.nextLine(at) {
		line := text.text[at:text.nextLine(at)]
		if (at > 0 || !by.midLine) && indentOf(line) >= by.from && text.line(at) != "" {
			line = spaces(by.to) + line[by.from:]
		}
		p.write(line)
	}
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }
