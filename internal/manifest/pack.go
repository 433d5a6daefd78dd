package manifest

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// packer moves nodes that will live long into one allocation. Scattered among the parser's garbage they pin half-empty
// spans, and following them is most of the collector's work.
type packer struct {
	nodes []Node
	links []*Node
	// moves tells the nodes to move from those that are shared. All move if it is nil.
	moves map[*Node]bool
	// text is what is left of the source. A value that stands in it is kept as a part of it.
	text string
}

// pack returns an equal tree. One with anchors is left as it is, because aliases point at their nodes.
func (p *packer) pack(root *Node) *Node {
	nodes, links, anchored := 0, 0, false
	var count func(n *Node)
	count = func(n *Node) {
		if p.moves != nil && !p.moves[n] {
			return
		}
		nodes, links, anchored = nodes+1, links+len(n.Content), anchored || n.Anchor != "" || n.Alias != nil
		for _, child := range n.Content {
			count(child)
		}
	}
	count(root)
	if anchored {
		return root
	}
	p.nodes, p.links = make([]Node, nodes), make([]*Node, links)
	return p.move(root)
}

func (p *packer) move(n *Node) *Node {
	if p.moves != nil && !p.moves[n] {
		return n
	}
	moved, size := &p.nodes[0], len(n.Content)
	*moved, p.nodes = *n, p.nodes[1:]
	moved.Value = p.find(n.Value)
	if size > 0 {
		moved.Content, p.links = p.links[:size:size], p.links[size:]
	}
	for i, child := range n.Content {
		moved.Content[i] = p.move(child)
	}
	return moved
}

// find looks only a little way ahead: values come in the order of the text, and one with an escape is not in it.
func (p *packer) find(value string) string {
	const ahead = 2048
	at := strings.Index(p.text[:min(len(p.text), len(value)+ahead)], value)
	if at < 0 || value == "" {
		return value
	}
	value, p.text = p.text[at:at+len(value)], p.text[at+len(value):]
	return value
}

// Graft saves memory: it returns n with each part that is identical in like replaced by that. It uses n up.
func Graft(n, like *Node) *Node {
	p := &packer{moves: map[*Node]bool{}}
	var graft func(n, like *Node) *Node
	graft = func(n, like *Node) *Node {
		if n == like || (like != nil && identical(n, like)) {
			return like
		}
		p.moves[n] = true
		for i := range n.Content {
			var counterpart *Node
			if at := Index(like, n.Content[i&^1].Value); at >= 0 && n.Kind == yaml.MappingNode {
				counterpart = like.Content[at*2+i%2]
			}
			n.Content[i] = graft(n.Content[i], counterpart)
		}
		return n
	}
	return p.pack(graft(n, like))
}

// identical reports whether two nodes hold the same entries in the same order, with no alias among them.
func identical(a, b *Node) bool {
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, identical)
}
