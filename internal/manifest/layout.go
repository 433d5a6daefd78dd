package manifest

import (
	"sort"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// entry is the lines of one key and its value, or of one item, in a block collection. Offsets are in the source.
type entry struct {
	key, value *Node // key is nil for an item
	indent     int
	lead       int // the comments and blank lines above it
	start      int // its first line
	head       int // its key or dash
	body       int // after its last line
	end        int // after the further indented comments below it
}

// remark is a comment or a blank line.
type remark struct {
	at   int
	text string // "" for a blank line
}

// layout is where the parts of one document are.
type layout struct {
	start, end int
	// entries are found by their key, or by the item.
	entries map[*Node]*entry
	remarks []remark
	style   style
	// unprintable is set where a Unicode line break parts two entries, as editors and Git see one line there, and for
	// a `?` key at the top level.
	unprintable bool
}

// style is how a document is written, which new entries follow.
type style struct {
	eol      string
	indent   int // of a mapping under its key
	dash     int // of a dash under its key
	item     int // from a dash to its content
	json     bool
	measured struct{ indent, dash bool }
}

var defaultStyle = style{eol: "\n", indent: 2, dash: 2, item: 2}

func (s *source) layout(root *Node) *layout {
	l := &layout{entries: make(map[*Node]*entry, countNodes(root)/2), style: defaultStyle}
	l.start = s.start(root)
	l.style.eol, l.style.json = s.text[s.lineEnd(l.start):s.nextLine(l.start)], isJSON(root)
	if l.style.eol == "" {
		l.style.eol = defaultStyle.eol
	}
	if isBlockCollection(root) {
		l.start = s.lineStart(s.head(root, root.Content[0], s.content(root)))
		l.end = s.measure(l, root, l.start, nil)
	} else {
		l.end = s.end(root, -1)
		if len(root.Content) > 0 && root.Content[0].Line > root.Line {
			l.style.indent = max(root.Content[0].Column-root.Column, 0)
		}
	}
	if !l.style.measured.dash {
		l.style.dash = l.style.indent
	}
	at := l.start
	Walk(root, func(n *Node) {
		if (n.Kind != yaml.ScalarNode && n.Kind != yaml.AliasNode) || isEmpty(n) {
			return
		}
		from := s.content(n)
		s.findRemarks(l, at, from)
		if isBlockScalar(n) {
			s.findRemarks(l, from, s.lineEnd(from))
		}
		at = max(at, s.end(n, l.indentAt(n)))
	})
	s.findRemarks(l, at, l.end)
	return l
}

// indentAt returns the indent of the entry that holds a block scalar.
func (l *layout) indentAt(n *Node) int {
	if !isBlockScalar(n) {
		return -1
	}
	if e := l.entries[n]; e != nil {
		return e.indent
	}
	return -1
}

// head returns the offset of the key or dash of a collection's child, which is at from or after it.
func (s *source) head(parent, child *Node, from int) int {
	if parent.Kind == yaml.MappingNode {
		return s.start(child)
	}
	return s.skip(from, "")
}

// measure records the entries of a block collection whose lines begin at from, and returns where they end.
func (s *source) measure(l *layout, n *Node, from int, parent *entry) int {
	step := 1
	if n.Kind == yaml.MappingNode {
		step = 2
	}
	entries := make([]entry, len(n.Content)/step)
	for i := 0; i < len(n.Content); i += step {
		e := &entries[i/step]
		e.value = n.Content[i+step-1]
		if step == 2 {
			e.key = n.Content[i]
		}
		after := from
		if i == 0 {
			after = s.content(n)
		}
		e.head = s.head(n, n.Content[i], after)
		if first := s.skip(after, ""); parent == nil && first < e.head && s.text[first] == '?' {
			l.unprintable = true
		}
		e.start = s.lineStart(e.head)
		l.unprintable = l.unprintable || strings.ContainsAny(strings.TrimLeft(s.text[e.start:e.head], " "), "\u0085\u2028\u2029")
		e.lead, e.indent = min(from, e.start), e.head-e.start
		if i == 0 && parent != nil {
			l.style.learn(parent, e)
		}
		l.entries[n.Content[i]] = e
		switch {
		case isBlockCollection(e.value):
			e.body = s.measure(l, e.value, s.nextLine(e.head), e)
		case isEmpty(e.value) && e.key != nil:
			e.body = s.nextLine(s.end(e.key, e.indent))
		default:
			if isBlockScalar(e.value) {
				l.entries[e.value] = e
			}
			e.body = s.nextLine(max(s.end(e.value, e.indent), e.head))
		}
		e.end = s.trail(e.body, e.indent)
		from = e.end
	}
	return from
}

// learn takes the style from the first entry of a collection.
func (st *style) learn(parent, first *entry) {
	switch depth := first.indent - parent.indent; {
	case parent.key == nil:
		if first.start == parent.start && depth > 2 {
			st.item = depth
		}
	case first.key == nil && !st.measured.dash:
		st.dash, st.measured.dash = max(depth, 0), true
	case first.key != nil && !st.measured.indent && depth > 0:
		st.indent, st.measured.indent = depth, true
	}
}

// trail returns the end of the comments from at that are indented further than their entry, as its disabled parts are.
func (s *source) trail(at, indent int) int {
	end := at
	for ; at < len(s.text); at = s.nextLine(at) {
		line := s.line(at)
		if isComment(line) && indentOf(line) > indent {
			end = s.nextLine(at)
		} else if !isBlank(line) {
			break
		}
	}
	return end
}

// findRemarks records the comments and blank lines in a stretch that holds no scalar.
func (s *source) findRemarks(l *layout, from, to int) {
	for from < to {
		i := strings.IndexAny(s.text[from:to], "#\r\n")
		if i < 0 {
			return
		}
		from += i
		if s.text[from] == '#' {
			l.remarks = append(l.remarks, remark{from, s.line(from)})
		}
		from = s.nextLine(from)
		if from < to && strings.IndexByte(" \t\r\n", s.text[from]) >= 0 && s.blankAt(from, to) {
			l.remarks = append(l.remarks, remark{at: from})
		}
	}
}

func (s *source) blankAt(from, to int) bool {
	rest := strings.TrimLeft(s.text[from:to], " \t")
	return rest != "" && (rest[0] == '\n' || rest[0] == '\r')
}

// between returns the remarks in a range of offsets.
func (l *layout) between(from, to int) []remark {
	index := func(at int) int {
		return sort.Search(len(l.remarks), func(i int) bool { return l.remarks[i].at >= at })
	}
	return l.remarks[index(from):index(max(from, to))]
}
