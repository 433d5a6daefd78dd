package tree

import "maps"

// WithNestedOf returns the tree with the submodules of another state of its folder. A commit does not hold their files.
func (t *Tree) WithNestedOf(other *Tree) *Tree {
	next := *t
	next.files, next.dirs, next.nested = maps.Clone(t.files), maps.Clone(t.dirs), other.nested
	for name, f := range other.files {
		if other.IsNested(name) && !t.Exists(name) {
			next.add(name, f)
		}
	}
	return &next
}
