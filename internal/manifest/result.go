package manifest

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"fluxmigrate/internal/parallel"
)

// Result prints the draft and parses that again. It must have the draft's data, and each comment of the file.
func (d *Draft) Result() (*File, []*EditError) { return d.result(nil) }

// SharedResult is Result in a third of the memory. The result shares nodes with the original and with others from the
// same pool, so its lines mean nothing and it cannot be edited; Exact gives one that can. The draft is used up.
func (d *Draft) SharedResult(pool *Pool) (*File, []*EditError) { return d.result(pool) }

// Exact returns the file with nodes of its own.
func (f *File) Exact() *File {
	if !f.shared {
		return f
	}
	return Parse(f.Path, f.Bytes())
}

func (d *Draft) result(pool *Pool) (*File, []*EditError) {
	src := d.source()
	indexes := make([]int, len(d.docs))
	for i := range indexes {
		indexes[i] = i
	}
	texts := parallel.Map(indexes, func(i int) *printed {
		doc, own := d.settled(i), *src
		if doc.root == nil && len(doc.before) == 0 && (len(d.appended) == 0 || isEmpty(d.file.Docs[i])) {
			return nil
		}
		doc.moveAnchors()
		text := printDocument(&own, doc, d.file.Docs[i])
		if pool != nil {
			doc.shrink(pool)
		}
		return text
	})
	var problems []*EditError
	for i, text := range texts {
		if text != nil && text.unprintable {
			problems = append(problems, &EditError{Line: d.file.Docs[i].Line})
		}
		if text != nil && text.lostAlias != nil {
			problems = append(problems, &EditError{Line: text.lostAlias.Alias.Line, Anchor: text.lostAlias.Value})
		}
	}
	if problems != nil {
		return nil, problems
	}
	return d.checked(d.assemble(src, texts), pool != nil)
}

// checked parses the text that was printed for the draft, and compares the two.
func (d *Draft) checked(text string, shared bool) (*File, []*EditError) {
	f := &File{Path: d.file.Path, text: text, form: d.file.form, shared: shared}
	var problems []*EditError
	want, extra := d.documents(), false
	comments, hasComments := &commentReader{text: text}, strings.Contains(d.file.text, "#")
	err := eachDocumentInParts(f.text, partSize, new(Size), func(got *Node) {
		if hasComments {
			comments.exclude(got)
		}
		switch {
		case isEmpty(got):
		case len(want) == 0:
			extra = true
		case !sameTree(want[0].root, got):
			problems, want = append(problems, &EditError{Line: want[0].line}), want[1:]
		case shared:
			got, want = share(got, want[0].root, want[0].original), want[1:]
		default:
			want = want[1:]
		}
		f.Docs = append(f.Docs, got)
	})
	if err != nil || extra || len(want) > 0 {
		problems = []*EditError{{}}
	}
	if problems == nil && hasComments {
		for _, line := range d.file.lostComments(comments) {
			problems = append(problems, &EditError{Line: line, Comment: true})
		}
	}
	if problems != nil {
		return nil, problems
	}
	return f, nil
}

// wanted is a document that the result must hold.
type wanted struct {
	root *Node
	line int
	// original is true if it is one of the file's, unedited.
	original bool
}

// documents returns them all, without the empty ones.
func (d *Draft) documents() []wanted {
	var all []wanted
	add := func(line int, roots ...*Node) {
		for _, root := range roots {
			all = append(all, wanted{root: root, line: line})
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
			all = append(all, wanted{original, original.Line, true})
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

// moveAnchors keeps the meaning of each alias whose anchor an edit has taken away. The first such alias becomes the value
// that the file has, and carries the anchor for the others.
func (doc *draftDoc) moveAnchors() {
	if doc.root == nil || doc.removed {
		return
	}
	for lost := lostAlias(doc.root); lost != nil; lost = lostAlias(doc.root) {
		target, name := lost.Alias, lost.Value
		original := doc.origin[target]
		if original == nil {
			return
		}
		delete(doc.origin, lost)
		*lost = *Expand(original)
		Walk(doc.root, func(n *Node) {
			if n.Alias == target {
				n.Alias, lost.Anchor = lost, name
			}
		})
	}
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

// shrink swaps each part of a printed document that did not change for the original, and lets the copies go.
func (doc *draftDoc) shrink(pool *Pool) {
	p := &packer{moves: make(map[*Node]bool, 24), pool: pool}
	isRoot := func(n *Node) bool {
		return n == doc.root || slices.Contains(doc.before, n) || slices.Contains(doc.after, n)
	}
	var swap func(n *Node) *Node
	swap = func(n *Node) *Node {
		for i, child := range n.Content {
			n.Content[i] = swap(child)
		}
		if o := doc.origin[n]; o != nil && sameNode(n, o) && slices.Equal(n.Content, o.Content) {
			return o
		}
		if held := pool.find(n); held != nil && !isRoot(n) {
			return held
		}
		p.moves[n] = true
		return n
	}
	for _, added := range [][]*Node{doc.before, doc.after} {
		for i, root := range added {
			added[i] = p.pack(swap(root))
		}
	}
	if doc.root != nil {
		doc.root = p.pack(swap(doc.root))
	}
	doc.origin, doc.copies = nil, nil
}

// sameNode reports whether one node can stand for another, their children aside.
func sameNode(a, b *Node) bool {
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && a.Style == b.Style && a.Anchor == "" && b.Anchor == "" &&
		b.Alias == nil && a.Alias == nil
}

// share returns a parsed node, with each part that is spelled as in the wanted one replaced by that.
func share(got, want *Node, original bool) *Node {
	if original {
		return want
	}
	var swap func(got, want *Node) *Node
	swap = func(got, want *Node) *Node {
		for i := range got.Content {
			got.Content[i] = swap(got.Content[i], want.Content[i])
		}
		if sameNode(got, want) && slices.Equal(got.Content, want.Content) {
			return want
		}
		return got
	}
	return swap(got, want)
}
