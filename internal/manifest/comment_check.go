package manifest

import (
	"iter"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// commentReader finds the comments of a text. It takes each # that no scalar holds for the start of one, since the
// parser drops some comments, and the printer's own list of them is what has to be checked.
type commentReader struct {
	text string
	// src is made for the first scalar that holds a #.
	src *source
	// inScalars holds the offset of each # that is data.
	inScalars map[int]bool
}

// exclude notes where the scalars of one of the text's documents hold a #.
func (c *commentReader) exclude(root *Node) {
	Walk(root, func(n *Node) {
		if n.Kind != yaml.ScalarNode || !strings.Contains(n.Value, "#") {
			return
		}
		if c.src == nil {
			c.src, c.inScalars = newSource(c.text), map[int]bool{}
		}
		from, count := c.src.content(n), strings.Count(n.Value, "#")
		switch {
		case isBlockScalar(n):
			from += len(restOfLine(c.text[from:])) // Its header may have a comment.
		case n.Style&yaml.DoubleQuotedStyle != 0:
			count = strings.Count(c.text[from:c.src.quotedEnd(from)], "#") // An escape may spell one.
		}
		for range count {
			from += strings.IndexByte(c.text[from:], '#') + 1
			c.inScalars[from-1] = true
		}
	})
}

// comments returns each comment with its offset.
func (c *commentReader) comments() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for at := 0; ; at++ {
			next := strings.IndexByte(c.text[at:], '#')
			if next < 0 {
				return
			}
			at += next
			if c.inScalars[at] {
				continue
			}
			comment := restOfLine(c.text[at:])
			if !yield(at, strings.TrimRight(comment, " \t")) {
				return
			}
			at += len(comment) - 1
		}
	}
}

// restOfLine ends where the parser ends a line.
func restOfLine(text string) string {
	if end := strings.IndexAny(text, "\r\n\u0085\u2028\u2029"); end >= 0 {
		return text[:end]
	}
	return text
}

// lostComments returns the line of each comment of the file that an edited text has less often. Where comments are
// equal, it cannot tell which is lost, and returns them all.
func (f *File) lostComments(edited *commentReader) (lines []int) {
	original := &commentReader{text: f.text}
	for _, doc := range f.Docs {
		original.exclude(doc)
	}
	missing := map[string]int{}
	for _, comment := range original.comments() {
		missing[comment]++
	}
	for _, comment := range edited.comments() {
		// A line that has been commented out keeps its own comment at its end.
		for at := range len(comment) {
			if comment[at] == '#' && missing[comment[at:]] > 0 {
				missing[comment[at:]]--
				break
			}
		}
	}
	var src *source
	for at, comment := range original.comments() {
		if missing[comment] > 0 {
			if src == nil {
				src = newSource(f.text)
			}
			lines = append(lines, src.lineNumber(at))
		}
	}
	return lines
}
