package manifest

import (
	"slices"
	"sort"
	"strings"
)

// Draft is a file being edited. Change its nodes in any way; Result prints what changed and copies the rest.
type Draft struct {
	file *File
	docs []draftDoc
	// appended documents follow all others.
	appended []*Node
}

type draftDoc struct {
	root          *Node // nil until it is edited
	before, after []*Node
	removed       bool
	// reason is set if the removed document stays as comments.
	reason string
	// origin holds the file's node for each copy, and copies the reverse. Most edits need only the root's copy, so copies is
	// made on demand.
	origin, copies map[*Node]*Node
	// disabled holds the original keys of entries that are kept as comments.
	disabled []*Node
	// pending edits run when the document is next needed.
	pending []func()
}

// EditError says that an edit cannot be printed faithfully.
type EditError struct {
	// Line is in the original file, within the document concerned. It is 0 if that is not known.
	Line int
	// Anchor is set if the edit would take an anchor from its users.
	Anchor string
	// Comment is true if the edit would lose the comment in that line.
	Comment bool
}

// Edit starts a draft of the file.
func (f *File) Edit() *Draft {
	return &Draft{file: f, docs: make([]draftDoc, len(f.Docs))}
}

// Node returns the draft's own copy of a node of the file, or nil if the file has no such node.
func (d *Draft) Node(original *Node) *Node {
	if len(d.docs) == 0 {
		return nil
	}
	i := d.file.DocumentAt(original.Line)
	if i > 0 && d.file.Docs[i-1] == original { // An empty document has the line of the next one's `---`.
		i--
	}
	doc := d.settled(i)
	if doc.root == nil {
		doc.origin = make(map[*Node]*Node, countNodes(d.file.Docs[i]))
		doc.root = copyTree(d.file.Docs[i], func(o, c *Node) { doc.origin[c] = o })
	}
	if original == d.file.Docs[i] {
		return doc.root
	}
	if doc.copies == nil {
		doc.copies = make(map[*Node]*Node, len(doc.origin))
		for c, o := range doc.origin {
			doc.copies[o] = c
		}
	}
	return doc.copies[original]
}

// Later puts off an edit of the document that holds a node. Edits of different documents then run at the same time,
// and only a few documents are copied at once. The edit must touch no other document.
func (d *Draft) Later(original *Node, edit func()) {
	doc := &d.docs[d.file.DocumentAt(original.Line)]
	doc.pending = append(doc.pending, edit)
}

// settled returns a document once its pending edits have run.
func (d *Draft) settled(i int) *draftDoc {
	doc := &d.docs[i]
	pending := doc.pending
	doc.pending = nil
	for _, edit := range pending {
		edit()
	}
	return doc
}

// Disable keeps the text of an entry that was taken out of the draft, as a comment in its place.
func (d *Draft) Disable(key *Node) {
	if key == nil || len(d.docs) == 0 {
		return
	}
	doc := &d.docs[d.file.DocumentAt(key.Line)]
	if original := doc.origin[key]; original != nil && !slices.Contains(doc.disabled, original) {
		doc.disabled = append(doc.disabled, original)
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

// Retire is Remove that keeps a document's text as comments, below a line that says why.
func (d *Draft) Retire(o Object, reason string) {
	d.Remove(o)
	if o.List == nil && !isJSON(o.Node) {
		d.docs[o.Doc].reason = reason
	}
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
	last = lastLeaf(last)
	return isBlockScalar(last) && !strings.HasSuffix(last.Value, "\n")
}

func endsInBreak(text string) bool {
	return text == "" || strings.HasSuffix(text, "\n") || strings.HasSuffix(text, "\r")
}

// DocumentAt returns the index of the document that holds a line.
func (f *File) DocumentAt(line int) int {
	return max(sort.Search(len(f.Docs), func(i int) bool { return f.Docs[i].Line > line })-1, 0)
}

// Bytes returns the file as it is stored.
func (f *File) Bytes() []byte { return f.form.encode(f.text) }

// Blank returns an empty file whose documents will have the line endings of f, unless those are CR alone.
func (f *File) Blank(path string) *File {
	if firstLineBreak(f.text) == "\r\n" {
		return &File{Path: path, lineBreak: "\r\n"}
	}
	return &File{Path: path}
}
