// Package manifest reads YAML, and prints it after an edit with every unchanged byte kept.
//
// Parse gives a File, whose nodes never change. A Draft copies the documents that are edited. Its Result copies the
// text of each entry that is still the same, encodes the rest in the file's own style, and parses that again to prove
// that it means what the draft does, and has lost no comment.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Node is a YAML node. Those of a File are shared and must not change; edit a Draft's.
type Node = yaml.Node

// File is a parsed YAML or JSON file.
type File struct {
	Path string
	// Docs holds the root node of each document. It is empty if Err is set.
	Docs []*Node
	Err  *SyntaxError
	// Size is that of a file as it was read. The result of an edit has none.
	Size Size

	text string
	form form
	// lineBreak is set for a file that has no text yet.
	lineBreak string
	// shared is set for a SharedResult.
	shared bool
}

// SyntaxError says why a file cannot be read.
type SyntaxError struct {
	Line    int
	Problem string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Problem) }

// Parse reads a file's bytes. A failure is in the result's Err.
func Parse(path string, raw []byte) *File { return ParseShared(path, raw, nil) }

// ParseShared is Parse in less memory: files that have the same key in the same line and column share its node.
func ParseShared(path string, raw []byte, pool *Pool) *File {
	f := &File{Path: path}
	var err error
	f.text, f.form, err = decode(raw)
	if err != nil {
		f.Err = &SyntaxError{1, err.Error()}
		return f
	}
	f.Err = strayMark(f.text)
	if f.Err == nil {
		f.Docs, f.Size, f.Err = parseText(f.text, pool)
	}
	return f
}

// Text returns the content as UTF-8 with no byte order mark.
func (f *File) Text() string { return f.text }

// StoresAsIs reports whether the file's bytes hold a text as UTF-8.
func (f *File) StoresAsIs(text string) bool {
	return f.form.wide == nil && strings.Contains(f.text, text)
}

// IsOpaque reports whether the file could not be read as text, so that nothing is known of what it says.
func (f *File) IsOpaque() bool { return f.Err != nil && (f.text == "" || f.text[0] == 0) }

// IsJSON reports whether the file is one JSON value, which no second document may follow.
func (f *File) IsJSON() bool { return len(f.Docs) == 1 && isJSON(f.Docs[0]) }

func isJSON(root *Node) bool {
	if root.Style&yaml.FlowStyle == 0 || len(root.Content) == 0 {
		return false
	}
	first := root.Content[0]
	return first.Style&yaml.DoubleQuotedStyle != 0 || (root.Kind == yaml.SequenceNode && isJSON(first))
}

func parseText(text string, pool *Pool) ([]*Node, Size, *SyntaxError) {
	docs, size, err := decodeAll(text, pool)
	if err != nil && strings.HasPrefix(err.Problem, "did not find expected") {
		err.Line = offendingLine(text, err)
	}
	if err != nil {
		err.Problem += invisibleCause(text, err.Line)
	}
	return docs, size, err
}

// invisibleCause names what may be wrong in a line that looks right. The parser often notices a line later.
func invisibleCause(text string, line int) string {
	number := 0
	for content := range strings.Lines(text) {
		number++
		switch {
		case number > line:
			return ""
		case number >= line-1 && strings.Contains(content, ":\u00a0"):
			return fmt.Sprintf("; line %d has a no-break space after a colon", number)
		case number == line && strings.HasPrefix(strings.TrimLeft(content, " "), "\t"):
			return "; indent with spaces, not tabs"
		}
	}
	return ""
}

// offendingLine returns the first line by which the text has the same problem. For these problems, the parser names
// the line above the mapping or list that it was in, which may be pages away.
func offendingLine(text string, err *SyntaxError) int {
	lines := newSource(text).lines
	return 1 + sort.Search(len(lines)-1, func(i int) bool {
		_, _, early := decodeAll(text[:lines[i+1]], nil)
		return i+1 >= err.Line && early != nil && early.Problem == err.Problem
	})
}

func decodeAll(text string, pool *Pool) ([]*Node, Size, *SyntaxError) {
	var docs []*Node
	var size Size
	p := &packer{text: text, pool: pool}
	if err := eachDocumentInParts(text, partSize, &size, func(root *Node) { docs = append(docs, p.pack(root)) }); err != nil {
		return nil, Size{}, err
	}
	return docs, size, nil
}

func eachDocument(text string, size *Size, visit func(root *Node)) *SyntaxError {
	dec := yaml.NewDecoder(strings.NewReader(text))
	for {
		var doc Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(text, err)
		}
		if len(doc.Content) == 0 {
			continue
		}
		if err := size.Count(doc.Content[0]); err != nil {
			return err
		}
		visit(doc.Content[0])
	}
}

var (
	errorLine     = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// plainly holds the parser's problems that do not say what to do, by how they start.
var plainly = map[string]string{
	"exceeded max depth":               tooDeep,
	"invalid leading UTF-8":            notUTF8,
	"invalid trailing UTF-8":           notUTF8,
	"incomplete UTF-8":                 notUTF8,
	"invalid length of a UTF-8":        notUTF8,
	"found unknown escape":             `a string has an escape that Kustomize refuses, such as \/; write the character itself`,
	"found invalid Unicode character":  `a string has an escape that Kustomize refuses, such as \ud83d; write the character itself`,
	"found incompatible YAML document": "Kustomize refuses this %YAML directive; remove it",
}

const notUTF8 = "it is not UTF-8; save it in that encoding"

func syntaxError(text string, err error) *SyntaxError {
	e := &SyntaxError{Line: 1, Problem: errorLine.ReplaceAllString(err.Error(), "")}
	for start, problem := range plainly {
		if strings.HasPrefix(e.Problem, start) {
			e.Problem = problem
		}
	}
	if m := errorLine.FindStringSubmatch(err.Error()); m != nil && m[1] != "" {
		e.Line, _ = strconv.Atoi(m[1])
		return e
	}
	// The parser gives no line for a wrong character or alias.
	at := strings.IndexFunc(text, func(r rune) bool {
		return r == utf8.RuneError || r == 0x7F || (r < ' ' && !strings.ContainsRune("\t\r\n", r))
	})
	if m := unknownAnchor.FindStringSubmatch(e.Problem); m != nil {
		// An unquoted password that starts with a star reads as an alias, so the name is left out.
		at, e.Problem = strings.Index(text, "*"+m[1]), "an alias names no anchor"
	}
	if at > 0 {
		e.Line += strings.Count(text[:at], "\n")
	}
	return e
}

// Renamed returns the same content under another path.
func (f *File) Renamed(path string) *File {
	renamed := *f
	renamed.Path = path
	return &renamed
}
