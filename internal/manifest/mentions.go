package manifest

import "strings"

// Mentions reports whether some scalar below root is a text or, with within set, holds it.
func Mentions(root *Node, text string, within bool) (found bool) {
	if root != nil {
		Walk(root, func(n *Node) {
			found = found || n.Value == text || (within && strings.Contains(n.Value, text))
		})
	}
	return found
}
