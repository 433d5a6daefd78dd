package manifest

import (
	"errors"
	"fmt"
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
	// Line is in the original file, within the document concerned.
	Line int
	// Anchor is set if the edit would take an anchor from its users.
	Anchor string
	Err    error
}

func (e *EditError) Error() string { return e.Err.Error() }

// Edit starts a draft of the file.
func (f *File) Edit() *Draft {
	return &Draft{
		file: f, docs: make([]draftDoc, len(f.Docs)),
		origin: map[*Node]*Node{}, copies: map[*Node]*Node{}, disabled: map[*Node]bool{},
	}
}

// docOf returns the index of the document that holds a node of the file.
func (d *Draft) docOf(original *Node) int {
	next := sort.Search(len(d.file.Docs), func(i int) bool { return d.file.Docs[i].Line > original.Line })
	return max(next-1, 0)
}

// Node returns the draft's own copy of a node of the file.
func (d *Draft) Node(original *Node) *Node {
	if i := d.docOf(original); d.docs[i].root == nil {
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

// Append puts a new document at the end.
func (d *Draft) Append(n *Node) { d.appended = append(d.appended, n) }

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
func (d *Draft) Result() (*File, error) {
	want := d.documents()
	for _, doc := range want {
		if alias := lostAlias(doc.root); alias != nil && doc.edited {
			return nil, &EditError{alias.Line, alias.Value, fmt.Errorf("the anchor of *%s moves or goes", alias.Value)}
		}
	}
	f := &File{Path: d.file.Path, text: d.print(), form: d.file.form}
	if f.Docs, f.Err = parseText(f.text); f.Err != nil {
		return nil, &EditError{Err: fmt.Errorf("the edited text would not parse: %s", f.Err.Problem)}
	}
	got := slices.DeleteFunc(slices.Clone(f.Docs), isEmpty)
	for i, doc := range want {
		if i >= len(got) || !sameTree(doc.root, got[i]) {
			return nil, &EditError{Line: doc.line, Err: errors.New("the edited text would not mean what it should")}
		}
	}
	if len(got) != len(want) {
		return nil, &EditError{Err: errors.New("the edited text would hold a document too many")}
	}
	return f, nil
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
