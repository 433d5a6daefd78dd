package manifest

import (
	"runtime"
	"slices"
	"strings"

	"fluxmigrate/internal/parallel"
)

// partSize is about how much of a large file one core parses at a time.
const partSize = 64 << 10

// eachDocumentInParts is eachDocument on all cores. Where a part fails, the whole text has the last word: the part may
// only lack an anchor or a directive.
func eachDocumentInParts(text string, atLeast int, size *Size, visit func(root *Node)) *SyntaxError {
	parts := splitDocuments(text, atLeast)
	if len(parts) == 1 {
		return eachDocument(text, size, visit)
	}
	type parsed struct {
		docs  []*Node
		size  Size
		lines int
		err   *SyntaxError
	}
	visited, above := 0, 0
	for wave := range slices.Chunk(parts, 2*runtime.GOMAXPROCS(0)) {
		for _, part := range parallel.Map(wave, func(text string) (p parsed) {
			p.err = eachDocument(text, &p.size, func(root *Node) { p.docs = append(p.docs, root) })
			p.lines = len(newSource(text).lines) - 1
			return p
		}) {
			size.Written, size.Aliased = size.Written+part.size.Written, size.Aliased+part.size.Aliased
			if part.err != nil || size.Excessive() != "" {
				*size = Size{}
				return eachDocument(text, size, func(root *Node) {
					visited--
					if visited < 0 {
						visit(root)
					}
				})
			}
			for _, root := range part.docs {
				Walk(root, func(n *Node) { n.Line += above })
				visit(root)
			}
			visited, above = visited+len(part.docs), above+part.lines
		}
	}
	return nil
}

// splitDocuments cuts only at a `---` between two entries. The parser gives comments and empty documents their place by
// what lies on the other side.
func splitDocuments(text string, atLeast int) (parts []string) {
	for from := atLeast; from < len(text); {
		at := strings.Index(text[from:], "\n---")
		if at < 0 {
			break
		}
		from += at + 1
		before := text[strings.LastIndexByte(text[:from-1], '\n')+1 : from]
		marker, rest, _ := strings.Cut(text[from:], "\n")
		if strings.TrimSuffix(marker, "\r") == "---" && strings.HasPrefix(rest, "apiVersion:") && isEntry(before) {
			parts, text, from = append(parts, text[:from]), text[from:], atLeast
		}
	}
	return append(parts, text)
}

func isEntry(line string) bool {
	line = strings.TrimRight(line, "\r\n")
	return strings.Contains(line, ": ") && !strings.ContainsAny(line, "#\r\u0085\u2028\u2029") && !isMarker(line)
}
