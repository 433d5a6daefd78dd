package manifest

import (
	"cmp"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Pool holds the scalars that many documents have in common. The zero value is ready, and safe for concurrent use.
type Pool struct {
	mutex   sync.Mutex
	scalars map[string]*Node
	// Copies are cut from these blocks, for the reason that packer gives.
	nodes []Node
	text  strings.Builder
}

// Share returns the pool's copy of a new scalar, and any other node as it is. The result must not be changed.
func (p *Pool) Share(n *Node) *Node {
	if n == nil {
		return nil
	}
	return cmp.Or(p.common(n), n)
}

// common returns the pool's copy of a new scalar, or nil.
func (p *Pool) common(n *Node) *Node {
	if n.Kind != yaml.ScalarNode || n.Line != 0 || n.Style != 0 || n.Anchor != "" {
		return nil
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	held := p.scalars[n.Value]
	if held == nil {
		held = p.add(n)
	}
	if sameNode(held, n) {
		return held
	}
	return nil
}

func (p *Pool) add(n *Node) *Node {
	const block = 256
	if p.scalars == nil {
		p.scalars = map[string]*Node{}
	}
	if len(p.nodes) == 0 {
		p.nodes, p.text = make([]Node, block), strings.Builder{}
		p.text.Grow(16 * block)
	}
	p.text.WriteString(n.Value)
	held := &p.nodes[0]
	*held, p.nodes = Node{Kind: n.Kind, Tag: n.Tag, Value: p.text.String()[p.text.Len()-len(n.Value):]}, p.nodes[1:]
	p.scalars[held.Value] = held
	return held
}
