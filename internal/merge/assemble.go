package merge

import (
	"cmp"
	"slices"
	"strings"
)

// assemble merges the documents that go in a file, and joins them.
func (p *pairing) assemble(file string) *Result {
	r := &Result{}
	var texts [2]strings.Builder
	eol := lineBreakOf(string(p.fresh.files[file]) + string(p.edited.files[file]))
	for _, own := range p.inOrder(file) {
		merged, name := own.merge(), own.documents()[0].String()
		for _, c := range merged.conflicts {
			c.Document = name
			r.Conflicts = append(r.Conflicts, c)
		}
		for _, d := range own.documents() {
			if d.file != file && !slices.Contains(r.From, d.file) {
				r.From = append(r.From, d.file)
			}
		}
		if textOf(own.edited) != textOf(own.base) && merged.texts[freshSide] != textOf(own.fresh) {
			r.Carried = append(r.Carried, name)
		}
		for winner, text := range merged.texts {
			if text != "" || !own.isDeleted() {
				appendDocument(&texts[winner], own.separator(), text, eol)
			}
		}
	}
	r.Edited, r.Fresh = p.content(file, texts[editedSide].String()), p.content(file, texts[freshSide].String())
	return r
}

// inOrder returns the pairs of a file. Those that it has in neither later version come last.
func (p *pairing) inOrder(file string) []*pair {
	in := func(v *version) (pairs []*pair) {
		for _, d := range v.byFile[file] {
			if p.of[d].file == file {
				pairs = append(pairs, p.of[d])
			}
		}
		return pairs
	}
	pairs, _ := mergeOrder(in(p.base), in(p.edited), in(p.fresh)) // The order of documents means nothing.
	for _, own := range p.byFile[file] {
		if !slices.Contains(pairs, own) {
			pairs = append(pairs, own)
		}
	}
	return pairs
}

// content returns nil for a file that has no document left, unless it is meant to be there empty.
func (p *pairing) content(file, text string) []byte {
	inBase, inEdited, inFresh := p.base.files[file] != nil, p.edited.files[file] != nil, p.fresh.files[file] != nil
	addedEmpty := !inBase && len(p.edited.files[file])+len(p.fresh.files[file]) == 0
	if text == "" && !addedEmpty && (!inEdited || !inFresh) {
		return nil
	}
	return []byte(text)
}

func textOf(d *document) string {
	if d == nil {
		return ""
	}
	return d.text
}

// isDeleted reports whether one of the versions has deleted the document.
func (own *pair) isDeleted() bool { return own.base != nil && (own.edited == nil || own.fresh == nil) }

func (own *pair) merge() outcome {
	base, edited, fresh := textOf(own.base), textOf(own.edited), textOf(own.fresh)
	switch {
	case own.edited != nil && own.fresh != nil:
		return mergeDocument(base, edited, fresh)
	case own.base == nil:
		return agreed(edited + fresh)
	case edited+fresh == base, edited+fresh == "":
		return agreed("")
	}
	return outcome{[2]string{edited, fresh}, []Conflict{{Kind: kindOfConflict(own.edited != nil, own.fresh != nil)}}}
}

func (own *pair) separator() string {
	if own.base != nil && own.edited != nil && own.edited.separator != own.base.separator {
		return own.edited.separator
	}
	return own.documents()[0].separator
}

func appendDocument(file *strings.Builder, separator, text, eol string) {
	if file.Len() > 0 {
		separator = cmp.Or(separator, "---"+eol)
		if !strings.HasSuffix(file.String(), "\n") {
			file.WriteString(eol)
		}
	}
	file.WriteString(separator + text)
}
