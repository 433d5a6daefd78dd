package tree

// WithNestedOf returns the tree with the submodules of another state of its folder. A commit does not hold their files.
func (t *Tree) WithNestedOf(other *Tree) *Tree {
	next := t.clone()
	next.nested = other.nested
	for name, f := range other.files {
		if other.IsNested(name) && !t.Exists(name) {
			next.add(name, f)
		}
	}
	return next
}
