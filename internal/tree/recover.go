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

// KilledWriteError is the error of a tree with a killed write.
type KilledWriteError struct{ Dir string }

func (e *KilledWriteError) Error() string {
	return "an earlier `migrate convert --write` was killed partway; run it again, which first finishes or undoes that"
}

// CheckNoKilledWrite fails if a write to the tree was killed partway.
func (t *Tree) CheckNoKilledWrite() error {
	if t.IsFile(marker) || len(t.leftovers()) > 0 {
		return &KilledWriteError{t.dir}
	}
	return nil
}

// Recover deals with a killed write. One that had begun to replace files is finished, and any other is undone.
func Recover(dir string) (finished bool, err error) {
	t, err := Load(dir)
	if err != nil {
		return false, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	finished = t.IsFile(marker)
	if finished {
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
		name, old = strings.TrimSuffix(staged, goneEnding), staged
		if !t.IsFile(name) || name == staged {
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
