package manifest

import (
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// block writes a block collection. dashes, if any, replaces the indent of its first entry: "- " for an item.
func (p *printer) block(n *Node, indent int, dashes string) {
	step := 1
	if n.Kind == yaml.MappingNode {
		step = 2
	}
	for i := 0; i < len(n.Content); i += step {
		prefix := spaces(indent)
		if i == 0 && dashes != "" {
			prefix = dashes
		}
		var key *Node
		if step == 2 {
			key = n.Content[i]
		}
		p.entry(key, n.Content[i+step-1], prefix)
	}
}

// entry writes a key and its value, or an item if key is nil. prefix is the text before the key or dash.
func (p *printer) entry(key, value *Node, prefix string) {
	e := p.entryOf(key, value)
	if e == nil {
		p.hoistBlankLines(value, len(prefix))
		p.changedEntry(nil, key, value, prefix)
		return
	}
	p.shown[e] = true
	p.orphansOf(e, indentOf(prefix))
	lead := e.lead
	for lead < e.start && p.copied[lead] && isBlank(p.src.line(lead)) {
		lead = p.src.nextLine(lead)
	}
	p.copy(lead, e.start, shift{from: e.indent, to: indentOf(prefix)}, nil)

	var changes []splice
	same := true
	if key != nil {
		changes, same = p.splices(key, e.key, false, nil)
	}
	if same {
		changes, same = p.splices(value, e.value, false, changes)
	}
	if same {
		p.write(prefix)
		p.copy(e.head, e.end, shift{from: e.indent, to: len(prefix), midLine: true}, changes)
		return
	}
	p.changedEntry(e, key, value, prefix)
	p.copy(e.body, e.end, shift{from: e.indent, to: len(prefix)}, nil)
}

// hoistBlankLines writes the blank lines above an entry that moves down into a new one, as they part it from the entry
// before and not from its new siblings.
func (p *printer) hoistBlankLines(value *Node, indent int) {
	for i := 0; value.Kind == yaml.MappingNode && i < len(value.Content); i += 2 {
		e := p.entryOf(value.Content[i], value.Content[i+1])
		if e == nil {
			p.hoistBlankLines(value.Content[i+1], indent)
			continue
		}
		for at := e.lead; e.indent == indent && at < e.start && isBlank(p.src.line(at)); at = p.src.nextLine(at) {
			p.copy(at, p.src.nextLine(at), shift{}, nil)
		}
	}
}

func (p *printer) entryOf(key, value *Node) *entry {
	named := key
	if key == nil {
		named = value
	}
	o := p.original(named)
	if o == nil {
		return nil
	}
	e := p.layout.entries[o]
	if e == nil || (key == nil) != (e.key == nil) || (key != nil && e.key != o) {
		return nil
	}
	return e
}

// changedEntry writes an entry's own line anew, and then its children. e is nil if the entry is new.
func (p *printer) changedEntry(e *entry, key, value *Node, prefix string) {
	indent, line := len(prefix), prefix+"-"
	if key != nil {
		line = prefix + p.capture(func() { p.flow(key, indent, false) }) + ":"
	}
	if !isBlockCollection(value) {
		p.write(line)
		p.leaf(e, value, indent)
		return
	}
	depth := p.depth(e, key, value)
	if key == nil && e != nil && e.value.Kind == yaml.ScalarNode && value.Kind == yaml.MappingNode && len(value.Content) == 2 {
		// The item has only gained a key, so its comment stays on its line.
		p.changedEntry(e, value.Content[0], value.Content[1], line+spaces(depth-1))
		return
	}
	if key == nil && value.Anchor == "" && (e == nil || p.startsOnDashLine(e)) {
		p.block(value, indent+depth, line+spaces(depth-1))
		return
	}
	switch {
	case p.keepsLine(e, key, value):
		p.write(prefix)
		p.copy(e.head, p.src.nextLine(e.head), shift{}, nil)
	case value.Anchor != "":
		p.write(line, " &", value.Anchor, p.lineComment(e), p.style.eol)
	default:
		p.write(line, p.lineComment(e), p.style.eol)
	}
	p.block(value, indent+depth, "")
}

// keepsLine reports whether only the lines below an entry's own have changed.
func (p *printer) keepsLine(e *entry, key, value *Node) bool {
	return e != nil && isBlockCollection(e.value) && p.layout.entries[e.value.Content[0]].start > e.start &&
		(key == nil || (key.Value == e.key.Value && key.Style == e.key.Style)) &&
		value.Kind == e.value.Kind && value.Anchor == e.value.Anchor &&
		(value.Anchor == "" || p.src.start(e.value) < p.src.lineEnd(e.head))
}

func (p *printer) startsOnDashLine(e *entry) bool {
	return !isBlockCollection(e.value) || p.layout.entries[e.value.Content[0]].start == e.start
}

// depth returns how much further than its entry a block collection is indented: as before, or in the file's style.
func (p *printer) depth(e *entry, key, value *Node) int {
	switch {
	case e != nil && e.value.Kind == value.Kind && isBlockCollection(e.value):
		return p.layout.entries[e.value.Content[0]].indent - e.indent
	case key == nil:
		return p.style.item
	case value.Kind == yaml.SequenceNode:
		return p.style.dash
	}
	return p.style.indent
}

// leaf writes the rest of an entry whose value is no block collection.
func (p *printer) leaf(e *entry, value *Node, indent int) {
	switch {
	case value.Style&yaml.LiteralStyle != 0 && fitsLiteral(value.Value):
		p.literal(e, value, indent)
	case isEmpty(value) && value.Tag == yaml.NodeTagNull && value.Anchor == "":
		p.write(p.lineComment(e), p.style.eol)
	default:
		p.write(" ")
		p.flow(value, indent, false)
		p.write(p.lineComment(e), p.style.eol)
	}
}

func (p *printer) literal(e *entry, value *Node, indent int) {
	indent += p.style.indent
	if e != nil && isBlockScalar(e.value) {
		for at := p.src.nextLine(p.src.content(e.value)); at < e.body; at = p.src.nextLine(at) {
			if line := p.src.line(at); !isBlank(line) {
				indent += indentOf(line) - e.indent - p.style.indent
				break
			}
		}
	}
	header := " |"
	if value.Anchor != "" {
		header = " &" + value.Anchor + header
	}
	if !strings.HasSuffix(value.Value, "\n") {
		header += "-"
	} else if strings.HasSuffix(value.Value, "\n\n") {
		header += "+"
	}
	p.write(header, p.lineComment(e), p.style.eol)
	for line := range strings.SplitSeq(strings.TrimSuffix(value.Value, "\n"), "\n") {
		if line != "" {
			p.write(spaces(indent), line)
		}
		p.write(p.style.eol)
	}
}

// lineComment returns the comment beside an entry, with the space before it.
func (p *printer) lineComment(e *entry) string {
	if e == nil {
		return ""
	}
	lines := []int{e.head}
	if !isBlockCollection(e.value) && !isBlockScalar(e.value) {
		lines = append(lines, max(p.src.end(e.value, e.indent), e.head))
	}
	for _, at := range lines {
		for _, r := range p.layout.between(at, p.src.lineEnd(at)) {
			if p.copied[r.at] {
				continue
			}
			p.copied[r.at] = true
			before := p.src.text[:r.at]
			if gap := before[len(strings.TrimRight(before, " \t")):]; gap != "" {
				return gap + r.text
			}
			return " " + r.text
		}
	}
	return ""
}
