package revision

import (
	"strings"

	"fluxmigrate/internal/tree"
)

// LeftOut returns the tracked files below a folder that a sparse checkout does not keep up on disk. There are none
// where Git cannot be asked.
func LeftOut(dir string) (names []string) {
	r, err := Open(dir)
	if err != nil {
		return nil
	}
	listed, _ := r.git("ls-files", "-t", "-z")
	for _, entry := range records(listed) {
		if name, isLeftOut := strings.CutPrefix(entry, "S "+r.prefix); isLeftOut {
			names = append(names, name)
		}
	}
	return names
}

// Complete adds those files to a tree on disk, as HEAD has them. A comparison would otherwise take them for deleted.
func Complete(t *tree.Tree) (*tree.Tree, error) {
	names := LeftOut(t.Dir())
	if len(names) == 0 {
		return t, nil
	}
	head, err := Load(t.Dir(), "HEAD")
	if err != nil {
		return nil, err
	}
	return t.Adding(head, names), nil
}
