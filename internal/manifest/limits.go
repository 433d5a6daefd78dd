package manifest

import (
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Limits far above real use.
const (
	// MaxDepth is how deep a document may nest.
	MaxDepth = 200
	// maxAliased is how many values the aliases of one document may stand for.
	maxAliased = 250_000
	// The aliases of many documents may stand for freeAliased values, and aliasedPerWritten more for each that is written.
	freeAliased       = 1_000_000
	aliasedPerWritten = 10
	// A long text counts as one value for each valueSize bytes.
	valueSize = 64
)

var tooDeep = fmt.Sprintf("it nests deeper than the limit of %d levels", MaxDepth)

// Size counts the values of some documents.
type Size struct {
	// Written are those in the text, and Aliased those that its aliases stand for.
	Written, Aliased int
}

// Excessive says how the aliases pass their limit, or is "".
func (s Size) Excessive() string {
	if limit := freeAliased + aliasedPerWritten*s.Written; s.Aliased > limit {
		return fmt.Sprintf("expand past the limit of %d values", limit)
	}
	return ""
}

var anchor = regexp.MustCompile(`&[\w-]+[\s\[{]`)

// AliasesPassLimit checks a text that another parser will expand. It does not judge the syntax.
func AliasesPassLimit(text string) bool {
	if !anchor.MatchString(text) {
		return false
	}
	var size Size
	for documents := yaml.NewDecoder(strings.NewReader(text)); ; {
		var root Node
		if documents.Decode(&root) != nil {
			return false
		}
		if size.Count(&root) != nil {
			return true
		}
	}
}

// Count adds a document. It refuses one that would take too long to walk with its aliases expanded, by itself or with
// those before it.
func (s *Size) Count(root *Node) *SyntaxError {
	aliased := 0
	var walk func(n *Node, depth int, via *Node) *SyntaxError
	walk = func(n *Node, depth int, via *Node) *SyntaxError {
		at, values := n, 1+len(n.Value)/valueSize
		if via != nil {
			at, aliased = via, aliased+values
		} else {
			s.Written += values
		}
		switch {
		case depth > MaxDepth:
			return &SyntaxError{at.Line, tooDeep}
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
	if err := walk(root, 0, nil); err != nil {
		return err
	}
	s.Aliased += aliased
	if s.Excessive() != "" {
		return &SyntaxError{root.Line, "the aliases of its documents together " + s.Excessive()}
	}
	return nil
}
