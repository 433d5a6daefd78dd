package tree

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
)

// While a write is under way, each file's two versions stand beside it under these endings. The marker at the root
// says that they are all complete, and that files may already have been replaced.
const (
	oldEnding = ".migrate-old"
	newEnding = ".migrate-new"
	// goneEnding is for the old version of a file that is to be deleted.
	goneEnding = ".migrate-gone"
	marker     = ".migrate-writing"
)

func (t *Tree) leftovers() []string {
	var found []string
	for _, name := range t.Files() {
		if strings.HasSuffix(name, oldEnding) || strings.HasSuffix(name, newEnding) || strings.HasSuffix(name, goneEnding) {
			found = append(found, name)
		}
	}
	return found
}

// Unsettled is the error of a tree with a killed write.
type Unsettled struct{ Dir string }

func (e *Unsettled) Error() string {
	return "an earlier `migrate convert --write` was killed partway; run it again, which first finishes or undoes that"
}

// CheckSettled fails if a write to the tree was killed partway.
func (t *Tree) CheckSettled() error {
	if t.IsFile(marker) || len(t.leftovers()) > 0 {
		return &Unsettled{t.dir}
	}
	return nil
}

// Settle deals with a killed write. One that had begun to replace files is finished, and any other is undone.
func Settle(dir string) (finished bool, err error) {
	t, err := Load(dir)
	if err != nil {
		return false, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	if finished = t.IsFile(marker); finished {
		for _, name := range t.leftovers() {
			if err := t.finish(root, name); err != nil {
				return false, fmt.Errorf("cannot finish the killed write: %s: %w", name, cause(err))
			}
		}
	}
	for _, name := range append(t.leftovers(), marker) {
		if err := root.Remove(name); err != nil && !errors.Is(err, os.ErrNotExist) {
			return false, err
		}
	}
	return finished, nil
}

func (t *Tree) finish(root *os.Root, staged string) error {
	name, replaces := strings.CutSuffix(staged, newEnding)
	old := name + oldEnding
	if !replaces {
		if name, old = strings.TrimSuffix(staged, goneEnding), staged; !t.IsFile(name) || name == staged {
			return nil
		}
	}
	now, _ := t.Read(name)
	if before, _ := t.Read(old); !bytes.Equal(now, before) {
		return fmt.Errorf("%s has been edited since; merge the two by hand, and delete this one", name)
	}
	if replaces {
		return root.Rename(staged, name)
	}
	return root.Remove(name)
}
