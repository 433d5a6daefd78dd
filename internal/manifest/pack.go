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
	// moves tells the nodes to move from those that are shared. All move if it is nil, but for the keys that pool has.
	moves map[*Node]bool
	// pool may be nil. It gets the keys that move or, with moves, all nodes that do.
	pool *Pool
	// pooled holds, for each key in order, the pool's node or nil.
	pooled []*Node
	// text is what is left of the source. A value that stands in it is kept as a part of it.
	text string
}

// pack returns an equal tree. One with anchors is left as it is, because aliases point at their nodes.
func (p *packer) pack(root *Node) *Node {
	nodes, links, anchored := 0, 0, false
	p.pooled = make([]*Node, 0, 64)
	var count func(n *Node)
	count = func(n *Node) {
		if p.moves != nil && !p.moves[n] {
			return
		}
		nodes, links, anchored = nodes+1, links+len(n.Content), anchored || n.Anchor != "" || n.Alias != nil
		for i, child := range n.Content {
			if p.sharesKey(n, i) {
				held := p.pool.find(child)
				p.pooled = append(p.pooled, held)
				if held != nil {
					continue
				}
			}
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

// sharesKey reports whether a child of a parsed node may come from the pool. A value may not: it stands for a place in
// its file.
func (p *packer) sharesKey(parent *Node, i int) bool {
	return p.pool != nil && p.moves == nil && i%2 == 0 && parent.Kind == yaml.MappingNode && parent.Content[i].Kind == yaml.ScalarNode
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
		if p.sharesKey(n, i) {
			moved.Content[i] = p.moveKey(child)
		} else {
			moved.Content[i] = p.move(child)
		}
	}
	if p.pool != nil && p.moves != nil {
		p.pool.remember(moved)
	}
	return moved
}

func (p *packer) moveKey(key *Node) *Node {
	held := p.pooled[0]
	p.pooled = p.pooled[1:]
	if held != nil {
		p.find(key.Value)
		return held
	}
	moved := p.move(key)
	p.pool.remember(moved)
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
