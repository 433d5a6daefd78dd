package manifest

import (
	"sort"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// source finds where nodes start and end in a text. The parser gives only the line and column of their start.
type source struct {
	// text always ends in a line break.
	text string
	// lines holds the offset of each line, counted as the parser counts them.
	lines []int
	// last makes finding the nodes of one long line, as in minified JSON, take linear time.
	last struct{ line, column, offset int }
}

func newSource(text string) *source {
	s := &source{text: text, lines: make([]int, 1, 1+strings.Count(text, "\n"))}
	for i, r := range text {
		if r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' || (r == '\r' && !strings.HasPrefix(text[i:], "\r\n")) {
			s.lines = append(s.lines, i+utf8.RuneLen(r))
		}
	}
	return s
}

// start returns the offset of a node, at its anchor or tag if it has one.
func (s *source) start(n *Node) int {
	if n.Line < 1 || n.Line > len(s.lines) {
		return len(s.text)
	}
	at, column := s.lines[n.Line-1], 1
	if s.last.line == n.Line && s.last.column <= n.Column {
		at, column = s.last.offset, s.last.column
	}
	for ; column < n.Column && at < len(s.text); column++ {
		_, size := utf8.DecodeRuneInString(s.text[at:])
		at += size
	}
	s.last.line, s.last.column, s.last.offset = n.Line, column, at
	return at
}

// lineNumber returns the line that holds an offset, counted from 1.
func (s *source) lineNumber(at int) int { return sort.SearchInts(s.lines, at+1) }

func isBreak(c byte) bool { return c == '\n' || c == '\r' }

func (s *source) lineStart(at int) int {
	for at > 0 && !isBreak(s.text[at-1]) {
		at--
	}
	return at
}

// lineEnd returns the offset of the line break at or after at.
func (s *source) lineEnd(at int) int {
	for at < len(s.text) && !isBreak(s.text[at]) {
		at++
	}
	return at
}

// nextLine returns the offset of the line after the one that holds at.
func (s *source) nextLine(at int) int {
	end := s.lineEnd(at)
	if strings.HasPrefix(s.text[end:], "\r\n") {
		return end + 2
	}
	return min(end+1, len(s.text))
}

// line returns the text from at to the end of its line.
func (s *source) line(at int) string { return s.text[at:s.lineEnd(at)] }

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func isBlank(line string) bool { return strings.Trim(line, " \t") == "" }

func isComment(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " \t"), "#") }

// isMarker reports whether a line starts or ends a document.
func isMarker(line string) bool {
	return (strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")) && (len(line) == 3 || line[3] == ' ' || line[3] == '\t')
}

// skip returns the first offset from at that holds no space, comment or one of the given characters.
func (s *source) skip(at int, also string) int {
	for at < len(s.text) {
		switch c := s.text[at]; {
		case c == '#':
			at = s.lineEnd(at)
		case strings.IndexByte(" \t\r\n", c) >= 0 || strings.IndexByte(also, c) >= 0:
			at++
		default:
			return at
		}
	}
	return at
}

// content returns the offset of a node after its anchor and tag.
func (s *source) content(n *Node) int {
	at := s.start(n)
	for _, has := range []bool{n.Anchor != "", n.Style&yaml.TaggedStyle != 0} {
		if !has {
			continue
		}
		ends := " \t\r\n,]}"
		at = s.skip(at, "")
		if strings.HasPrefix(s.text[at:], "!") { // A tag may hold commas and brackets.
			ends = " \t\r\n"
		}
		for at < len(s.text) && strings.IndexByte(ends, s.text[at]) < 0 {
			at++
		}
	}
	if isEmpty(n) {
		return at
	}
	at = s.skip(at, "")
	if strings.HasPrefix(s.text[at:], "! ") { // The parser keeps no trace of this tag.
		at = s.skip(at+1, "")
	}
	return at
}

// isEmpty reports whether a scalar has no text at all, as the value in "key:".
func isEmpty(n *Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style&^yaml.TaggedStyle == 0
}

func isBlockScalar(n *Node) bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

func isBlockCollection(n *Node) bool { return len(n.Content) > 0 && n.Style&yaml.FlowStyle == 0 }

// end returns the offset after a node that is no block collection. A block scalar needs the indent of its entry.
func (s *source) end(n *Node, indent int) int {
	at := s.content(n)
	switch {
	case at >= len(s.text):
		return len(s.text)
	case n.Kind == yaml.AliasNode:
		return min(at+1+len(n.Value), len(s.text))
	case n.Kind != yaml.ScalarNode:
		return s.flowEnd(n, at)
	case isBlockScalar(n):
		return s.blockScalarEnd(at, indent)
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return s.quotedEnd(at)
	}
	// A plain scalar's text is its value, apart from the space where it was folded.
	for word := range strings.FieldsSeq(n.Value) {
		if i := strings.Index(s.text[at:], word); i >= 0 {
			at += i + len(word)
		}
	}
	return at
}

func (s *source) flowEnd(n *Node, at int) int {
	opened := s.text[at] == '{' || (s.text[at] == '[' && n.Kind == yaml.SequenceNode)
	if len(n.Content) == 0 {
		at++
	} else {
		at = s.end(n.Content[len(n.Content)-1], 0)
	}
	if !opened { // The pair in [a: b].
		return at
	}
	return min(s.skip(at, ",:")+1, len(s.text))
}

func (s *source) quotedEnd(at int) int {
	quote := s.text[at]
	for at++; at < len(s.text); at++ {
		switch {
		case quote == '"' && s.text[at] == '\\', quote == '\'' && strings.HasPrefix(s.text[at:], "''"):
			at++
		case s.text[at] == quote:
			return at + 1
		}
	}
	return len(s.text)
}

// blockScalarEnd returns the end of the last line that belongs to the scalar whose header is at the offset.
func (s *source) blockScalarEnd(at, indent int) int {
	indent = max(indent, 0) // The parser wants one that is a whole document indented too.
	header, _, _ := strings.Cut(strings.ReplaceAll(s.line(at), "\t", " "), " ")
	content := 0
	if i := strings.IndexAny(header, "123456789"); i >= 0 {
		content = indent + int(header[i]-'0')
	}
	end, least := s.lineEnd(at), indent+1
	for next := s.nextLine(at); next < len(s.text); next = s.nextLine(next) {
		line := s.line(next)
		if strings.Trim(line, " ") == "" {
			if strings.Contains(header, "+") || (content > 0 && len(line) > content) {
				end = next + len(line)
			}
			least = max(least, len(line)) // The parser counts the spaces of blank lines above the first as indent.
			continue
		}
		if content == 0 {
			content = max(indentOf(line), least)
		}
		if indentOf(line) < content {
			break
		}
		end = next + len(line)
	}
	return end
}
