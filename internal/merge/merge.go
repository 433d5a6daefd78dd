// Package merge carries edits that people made to some YAML files over to a fresh version of those files.
//
// It has three versions: the base, the edited one and the fresh one. It pairs their documents by kind and name, also
// where one has moved to another file (documents.go), and merges each pair setting by setting (nodes.go). Lines decide
// only how the result is spelled, so comments stay (document.go). It reads no disk, and knows nothing of Flux.
package merge

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
)

// Files holds the content of each file by its path.
type Files map[string][]byte

// Result is one merged file.
type Result struct {
	// Edited and Fresh are the file where that version wins each conflict. They are nil if there is no such file, and
	// equal if there is no conflict.
	Edited, Fresh []byte
	Conflicts     []Conflict
	// Carried names the documents that keep an edit.
	Carried []string
	// From holds the other paths that its documents had.
	From []string
}

// Conflict is something that both versions have changed, each in its own way.
type Conflict struct {
	// Document is a kind and a name, or "the file". Setting is a dotted path, or "" for the whole document.
	Document, Setting string
	Kind              ConflictKind
}

// ConflictKind says what the two versions have done.
type ConflictKind int

// The kinds of conflict.
const (
	BothChanged ConflictKind = iota
	DeletedInFresh
	DeletedInEdited
	// Comments is for two versions whose settings merge, but not with the comments of both.
	Comments
)

// Trees returns a result for each path of the three versions.
func Trees(base, edited, fresh Files) map[string]*Result {
	results, differing := map[string]*Result{}, []string{}
	for _, files := range []Files{base, edited, fresh} {
		for name := range files {
			results[name] = &Result{Edited: fresh[name], Fresh: fresh[name]}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		if !Same(base[name], edited[name]) || !Same(base[name], fresh[name]) {
			differing = append(differing, name)
		}
	}
	p := pairDocuments(readVersion(base, differing), readVersion(edited, differing), readVersion(fresh, differing))
	for _, name := range differing {
		results[name] = p.assemble(name)
	}
	return results
}

// File merges three versions of one file, of which any may be nil. The edited one wins each conflict.
func File(name string, base, edited, fresh *manifest.File) (*manifest.File, []Conflict) {
	alone := func(f *manifest.File) Files {
		if f == nil {
			return nil
		}
		return Files{name: append([]byte{}, f.Bytes()...)}
	}
	switch r := Trees(alone(base), alone(edited), alone(fresh))[name]; {
	case r == nil:
		return nil, nil
	case r.Edited == nil:
		return nil, r.Conflicts
	default:
		return manifest.Parse(name, r.Edited), r.Conflicts
	}
}

// Part returns a file with only some of its documents, spelled as they are.
func Part(f *manifest.File, stays func(manifest.ID) bool) *manifest.File {
	var text strings.Builder
	for _, d := range readVersion(Files{f.Path: f.Bytes()}, []string{f.Path}).all {
		if stays(d.fullID) {
			appendDocument(&text, d.separator, d.text, lineBreakOf(f.Text()))
		}
	}
	return manifest.Parse(f.Path, []byte(text.String()))
}

// Same reports whether two contents are equal. An empty file differs from none, which is nil.
func Same(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// Marked returns the file with Git's markers around each conflict, under the names of the two versions.
func (r *Result) Marked(edited, fresh string) []byte {
	if len(r.Conflicts) == 0 {
		return r.Fresh
	}
	eol := lineBreakOf(string(r.Edited) + string(r.Fresh))
	ours, theirs := lines(terminated(string(r.Edited), eol)), lines(terminated(string(r.Fresh), eol))
	var text []string
	at := 0
	for _, c := range changes(ours, theirs) {
		text = slices.Concat(text, ours[at:c.from],
			[]string{"<<<<<<< " + edited + eol}, ours[c.from:c.to], []string{"=======" + eol}, c.items, []string{">>>>>>> " + fresh + eol})
		at = c.to
	}
	return []byte(strings.Join(append(text, ours[at:]...), ""))
}

func lines(text string) []string { return slices.Collect(strings.Lines(text)) }

func lineBreakOf(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func terminated(text, eol string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + eol
}
