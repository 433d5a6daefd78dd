package manifest

import (
	"cmp"
	"slices"
	"strings"
)

func (d *Draft) lineBreak() string { return cmp.Or(d.file.lineBreak, firstLineBreak(d.file.text)) }

func (d *Draft) source() *source {
	if endsInBreak(d.file.text) {
		return newSource(d.file.text)
	}
	return newSource(d.file.text + d.lineBreak())
}

// assemble returns the draft's text. Everything between the edited documents is copied.
func (d *Draft) assemble(src *source, texts []*printed) string {
	text := src.text
	var out strings.Builder
	size := len(text)
	for _, p := range texts {
		if p != nil {
			size += len(p.own) - (p.end - p.start) + len(p.tail)
			for _, added := range slices.Concat(p.before, p.after) {
				size += len("---\r\n") + len(added)
			}
		}
	}
	out.Grow(size)
	at := 0
	copyTo := func(end int) {
		out.WriteString(text[at:max(at, end)])
		at = max(at, end)
	}
	last := &printed{style: defaultStyle}
	// Kustomize finds a marker only between two line feeds, and reads no document after any other.
	separate := func() {
		if strings.HasSuffix(out.String(), "\r") {
			out.WriteString("\n")
		}
		out.WriteString("---" + strings.TrimSuffix(last.style.eol, "\n") + "\n")
	}
	last.style.eol = d.lineBreak()
	for i, p := range texts {
		if p == nil {
			continue
		}
		doc := d.docs[i]
		last = p
		marker, marked := src.markerBefore(p.start)
		if len(doc.before) > 0 || doc.removed {
			copyTo(marker)
		}
		for _, n := range p.before {
			if marked {
				separate()
				out.WriteString(n)
			} else {
				out.WriteString(n)
				separate()
			}
		}
		if marked && len(p.before) > 0 && last.style.eol == "\r" && !doc.removed && isBlank(src.line(marker)[3:]) {
			separate()
			at = src.nextLine(marker)
		}
		if doc.removed && marked && isBlank(src.line(marker)[3:]) {
			at = src.nextLine(marker)
		}
		copyTo(p.start)
		out.WriteString(p.own)
		at = p.end
		if p.tail != "" || len(p.after) > 0 {
			if !isBlockCollection(d.file.Docs[i]) {
				copyTo(src.nextLine(at))
			}
			out.WriteString(p.tail)
			copyTo(src.documentEnd(at))
		}
		for _, n := range p.after {
			separate()
			out.WriteString(n)
		}
	}
	copyTo(len(text))
	for _, n := range d.appended {
		separate()
		out.WriteString((&printer{style: last.style}).fresh(n))
	}
	if !endsInBreak(d.file.text) && !d.needsFinalBreak() {
		return strings.TrimSuffix(strings.TrimSuffix(out.String(), "\n"), "\r")
	}
	return out.String()
}

// needsFinalBreak reports whether the draft has come to end in a block of lines whose last line break is part of its value.
func (d *Draft) needsFinalBreak() bool {
	docs := d.documents()
	if len(docs) == 0 {
		return false
	}
	last := lastLeaf(docs[len(docs)-1].root)
	return isBlockScalar(last) && strings.HasSuffix(last.Value, "\n") &&
		!slices.ContainsFunc(d.file.Docs, func(doc *Node) bool { return lastLeaf(doc).Value == last.Value })
}

func lastLeaf(n *Node) *Node {
	for len(n.Content) > 0 {
		n = n.Content[len(n.Content)-1]
	}
	return n
}

func firstLineBreak(text string) string {
	if i := strings.IndexAny(text, "\r\n"); i >= 0 && !strings.HasPrefix(text[i:], "\r\n") {
		return text[i : i+1]
	} else if i >= 0 {
		return "\r\n"
	}
	return "\n"
}

// markerBefore returns the line of the `---` that starts the document at an offset, or else its first line.
func (s *source) markerBefore(at int) (int, bool) {
	first := s.lineStart(at)
	for line := first; ; {
		if isMarker(s.line(line)) {
			return line, true
		}
		if line == 0 {
			return first, false
		}
		line = s.previousLine(line)
	}
}

func (s *source) previousLine(line int) int {
	if strings.HasSuffix(s.text[:line], "\r\n") {
		line--
	}
	return s.lineStart(line - 1)
}

// documentEnd returns where a new document goes after the one whose content ends at the offset. A paragraph of
// comments right above the next marker introduces the next document, so it stays there.
func (s *source) documentEnd(at int) int {
	paragraph := -1
	for ; at < len(s.text); at = s.nextLine(at) {
		line := s.line(at)
		if isMarker(line) {
			if paragraph >= 0 {
				return paragraph
			}
			break
		}
		if isBlank(line) {
			paragraph = s.nextLine(at)
		}
	}
	return at
}
