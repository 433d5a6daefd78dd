package manifest

import "fmt"

// Limits on one document, far above real use.
const (
	maxDepth = 200
	// maxAliased is how many nodes all aliases together may stand for.
	maxAliased = 250_000
)

// checkLimits refuses a document that would take too long to walk with its aliases expanded.
func checkLimits(root *Node) *SyntaxError {
	aliased := 0
	var walk func(n *Node, depth int, via *Node) *SyntaxError
	walk = func(n *Node, depth int, via *Node) *SyntaxError {
		at := n
		if via != nil {
			at = via
			aliased++
		}
		switch {
		case depth > maxDepth:
			return &SyntaxError{at.Line, fmt.Sprintf("it nests deeper than the limit of %d levels", maxDepth)}
		case aliased > maxAliased:
			return &SyntaxError{at.Line, fmt.Sprintf("its aliases expand past the limit of %d values", maxAliased)}
		case n.Alias != nil:
			return walk(n.Alias, depth+1, at)
		}
		for _, child := range n.Content {
			if err := walk(child, depth+1, via); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(root, 0, nil)
}
