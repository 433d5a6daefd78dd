package manifest

import (
	"slices"
	"sort"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Draft is a file being edited. Change its nodes in any way; Result prints what changed and copies the rest.
type Draft struct {
	file *File
	docs []draftDoc
	// appended documents follow all others.
	appended []*Node
	origin   map[*Node]*Node
	copies   map[*Node]*Node
	// disabled holds the original keys of entries that are kept as comments.
	disabled map[*Node]bool
}

type draftDoc struct {
	root          *Node // nil until it is edited
	before, after []*Node
	removed       bool
}

// EditError says that an edit cannot be printed faithfully.
type EditError struct {
	// Line is in the original file, within the document concerned. It is 0 if that is not known.
	Line int
	// Anchor is set if the edit would take an anchor from its users.
	Anchor string
}

// Edit starts a draft of the file.
func (f *File) Edit() *Draft {
	return &Draft{
		file: f, docs: make([]draftDoc, len(f.Docs)),
		origin: map[*Node]*Node{}, copies: map[*Node]*Node{}, disabled: map[*Node]bool{},
	}
}

// Node returns the draft's own copy of a node of the file, or nil if the file has no such node.
func (d *Draft) Node(original *Node) *Node {
	if len(d.docs) == 0 {
		return nil
	}
	if i := d.file.DocumentAt(original.Line); d.docs[i].root == nil {
		d.docs[i].root = copyTree(d.file.Docs[i], func(o, c *Node) { d.origin[c], d.copies[o] = o, c })
	}
	return d.copies[original]
}

// Disable keeps the text of an entry that was taken out of the draft, as a comment in its place.
func (d *Draft) Disable(key *Node) {
	if original := d.origin[key]; original != nil {
		d.disabled[original] = true
	}
}

// AddAfter puts a new object after one of the file's: in the same List, or as a document.
func (d *Draft) AddAfter(o Object, n *Node) {
	own := d.Node(o.Node)
	// Lines after such a scalar would add a line break to its value.
	before := d.endsOpen(o.Node)
	switch {
	case o.List != nil:
		list := d.Node(o.List)
		at := slices.Index(list.Content, own)
		if !before {
			at++
		}
		list.Content = slices.Insert(list.Content, at, n)
	case before:
		d.docs[o.Doc].before = append(d.docs[o.Doc].before, n)
	default:
		d.docs[o.Doc].after = append(d.docs[o.Doc].after, n)
	}
}

// AddBefore puts a new document before the one at an index.
func (d *Draft) AddBefore(doc int, n *Node) { d.docs[doc].before = append(d.docs[doc].before, n) }

// Append puts a new document at the end, or before the last one if nothing may follow that.
func (d *Draft) Append(n *Node) {
	if last := len(d.docs) - 1; last >= 0 && d.endsOpen(d.file.Docs[last]) {
		d.AddBefore(last, n)
	} else {
		d.appended = append(d.appended, n)
	}
}

// Remove takes an object out of the file. Its comments stay.
func (d *Draft) Remove(o Object) {
	own := d.Node(o.Node)
	if o.List == nil {
		d.docs[o.Doc].removed = true
		return
	}
	list := d.Node(o.List)
	list.Content = slices.DeleteFunc(list.Content, func(n *Node) bool { return n == own })
}

// endsOpen reports whether the file ends within a block scalar of n, with no line break.
func (d *Draft) endsOpen(n *Node) bool {
	last := d.file.Docs[len(d.file.Docs)-1]
	for len(last.Content) > 0 && last != n {
		last = last.Content[len(last.Content)-1]
	}
	if last != n || endsInBreak(d.file.text) {
		return false
	}
	for len(last.Content) > 0 {
		last = last.Content[len(last.Content)-1]
	}
	return isBlockScalar(last) && !strings.HasSuffix(last.Value, "\n")
}

func endsInBreak(text string) bool {
	return text == "" || strings.HasSuffix(text, "\n") || strings.HasSuffix(text, "\r")
}

// Result prints the draft, parses that again, and compares it with the draft's nodes.
func (d *Draft) Result() (*File, []*EditError) {
	want := d.documents()
	var problems []*EditError
	for _, doc := range want {
		if alias := lostAlias(doc.root); doc.edited && alias != nil {
			problems = append(problems, &EditError{Line: alias.Alias.Line, Anchor: alias.Value})
		}
	}
	if problems != nil {
		return nil, problems
	}
	f := &File{Path: d.file.Path, text: d.print(), form: d.file.form}
	f.Docs, f.Err = parseText(f.text)
	got := slices.DeleteFunc(slices.Clone(f.Docs), isEmpty)
	if f.Err != nil || len(got) != len(want) {
		return nil, []*EditError{{}}
	}
	for i, doc := range want {
		if !sameTree(doc.root, got[i]) {
			problems = append(problems, &EditError{Line: doc.line})
		}
	}
	if problems != nil {
		return nil, problems
	}
	return f, nil
}

// DocumentAt returns the index of the document that holds a line.
func (f *File) DocumentAt(line int) int {
	return max(sort.Search(len(f.Docs), func(i int) bool { return f.Docs[i].Line > line })-1, 0)
}

// Bytes returns the file as it is stored.
func (f *File) Bytes() []byte { return f.form.encode(f.text) }

type wanted struct {
	root   *Node
	line   int
	edited bool
}

// documents returns the documents that the result must hold, without the empty ones.
func (d *Draft) documents() []wanted {
	var all []wanted
	add := func(line int, roots ...*Node) {
		for _, root := range roots {
			all = append(all, wanted{root, line, true})
		}
	}
	for i, doc := range d.docs {
		original := d.file.Docs[i]
		add(original.Line, doc.before...)
		switch {
		case doc.removed || isEmpty(original):
		case doc.root != nil:
			add(original.Line, doc.root)
		default:
			all = append(all, wanted{root: original, line: original.Line})
		}
		add(original.Line, doc.after...)
	}
	add(0, d.appended...)
	return all
}

// lostAlias returns an alias whose anchor no longer comes before it in its document.
func lostAlias(root *Node) (lost *Node) {
	anchors := map[string]*Node{}
	Walk(root, func(n *Node) {
		if n.Anchor != "" {
			anchors[n.Anchor] = n
		}
		if n.Alias != nil && anchors[n.Value] != n.Alias && lost == nil {
			lost = n
		}
	})
	return lost
}

func sameTree(a, b *Node) bool {
	if a.Kind != b.Kind || a.Anchor != b.Anchor {
		return false
	}
	if a.Kind == yaml.ScalarNode {
		return a.Tag == b.Tag && (a.Value == b.Value || a.Tag == yaml.NodeTagNull)
	}
	return a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameTree)
}

// Close frees the draft's copies. It cannot be used afterwards.
func (d *Draft) Close() { *d = Draft{} }

// Blank returns an empty file whose documents will have the line endings of f.
func (f *File) Blank(path string) *File { return &File{Path: path, lineBreak: firstLineBreak(f.text)} }
