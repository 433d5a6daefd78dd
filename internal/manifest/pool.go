package manifest

import (
	"hash/maphash"
	"slices"
	"sync/atomic"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Pool lets documents share the nodes that they have in common. It remembers a fixed number, and the latest wins, so
// what is common stays and what is unique costs nothing. The zero value is ready, and safe for concurrent use.
type Pool struct{ slots [1 << 12]atomic.Pointer[Node] }

var poolSeed = maphash.MakeSeed()

func (p *Pool) slot(n *Node) *atomic.Pointer[Node] {
	sum := maphash.String(poolSeed, n.Value) + uint64(n.Line*131+n.Column) //nolint:gosec // It is a hash.
	for _, child := range n.Content {
		sum = sum*31 + maphash.Comparable(poolSeed, child)
	}
	return &p.slots[sum%uint64(len(p.slots))]
}

// find returns a node that differs from n in nothing, with the very same children, or nil.
func (p *Pool) find(n *Node) *Node {
	held := p.slot(n).Load()
	if held == nil || !sameNode(held, n) || held.Line != n.Line || held.Column != n.Column || !slices.Equal(held.Content, n.Content) ||
		held.HeadComment != n.HeadComment || held.LineComment != n.LineComment || held.FootComment != n.FootComment {
		return nil
	}
	return held
}

// remember offers a node that will never change again. An object is left out, since its node tells it from others.
func (p *Pool) remember(n *Node) {
	if Index(n, "kind") < 0 || Index(n, "metadata") < 0 {
		p.slot(n).Store(n)
	}
}

// Share returns the pool's copy of a scalar, and any other node as it is. Neither may be changed afterwards.
func (p *Pool) Share(n *Node) *Node {
	if n == nil || n.Kind != yaml.ScalarNode {
		return n
	}
	if held := p.find(n); held != nil {
		return held
	}
	p.remember(n)
	return n
}
