package tree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// KilledWriteError is the error of a tree with a write that has not ended. Dir is the folder to recover.
type KilledWriteError struct{ Dir string }

func (e *KilledWriteError) Error() string {
	return "a `migrate convert --write` is at work, or was killed partway; if it was killed, run it again, which first undoes that"
}

// unlistedMarker is what the first release of migrate kept in place of a record.
const unlistedMarker = ".migrate-writing"

// CheckNoKilledWrite fails if a write has not ended. That may be one of a folder within the tree, or around it.
func (t *Tree) CheckNoKilledWrite() error {
	if t.IsFile(unlistedMarker) {
		return fmt.Errorf("a --write of an earlier migrate was killed partway, as %s shows; run that version again", unlistedMarker)
	}
	for name := range t.files {
		if base := path.Base(name); base == recordName || base == finishedName || base == lockName {
			return &KilledWriteError{filepath.Join(t.dir, path.Dir(name))}
		}
	}
	if around := FindUp(t.dir, recordName, finishedName); around != "" {
		return &KilledWriteError{around}
	}
	return nil
}

// Recover deals with a killed write, and fails if the writer lives. A write that had replaced every file is finished, and
// any other is undone. Only what its record lists is touched.
func Recover(dir string) (finished bool, err error) {
	unlock, err := lock(dir)
	if err != nil {
		return false, err
	}
	defer unlock()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	return recoverOn(root)
}

func recoverOn(d disk) (finished bool, err error) {
	w, name := &writer{disk: d}, recordName
	if finished = w.exists(finishedName); finished {
		name = finishedName
	}
	raw, err := d.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	// A record that was cut short is from before any other file was created.
	if json.Unmarshal(raw, &w.record) != nil {
		return false, w.Remove(name)
	}
	if !w.record.isValid() {
		return false, fmt.Errorf("%s is not the record of a write; delete it", name)
	}
	if finished {
		return true, w.removeOldVersions()
	}
	if err := w.undo(); err != nil {
		return false, fmt.Errorf("cannot undo the killed write: %w", err)
	}
	return false, nil
}

func (w *writer) exists(name string) bool {
	_, err := w.Lstat(name)
	return err == nil
}

// digestOf is "" for a file that cannot be read.
func (w *writer) digestOf(name string) string {
	content, err := w.ReadFile(name)
	if err != nil {
		return ""
	}
	return digest(content)
}

// isUntouched reports a file that the write has not replaced, or that has been put back.
func (w *writer) isUntouched(f recordedFile) bool {
	return w.exists(f.Path+newEnding) || (f.Before != f.After && w.digestOf(f.Path) == f.Before)
}

// undo puts back each file that the write has replaced, and removes all that it has created. It needs no free space,
// and can be repeated.
func (w *writer) undo() error {
	for _, f := range slices.Backward(w.record.Files) {
		if err := w.putBack(f); err != nil {
			return fmt.Errorf("%s: %w", f.Path, cause(err))
		}
	}
	for _, dir := range slices.Backward(w.record.Dirs) {
		_ = w.Remove(dir) // One that holds another's file stays.
	}
	return w.removeIfThere(recordName)
}

func (w *writer) putBack(f recordedFile) error {
	hasOld, isNew := w.exists(f.Path+oldEnding), w.digestOf(f.Path) == f.After
	switch {
	case w.isUntouched(f):
		// The old version goes first. By itself, it would say that the file has been replaced.
		if err := w.removeIfThere(f.Path + oldEnding); err != nil {
			return err
		}
		return w.removeIfThere(f.Path + newEnding)
	case hasOld && isNew:
		return w.Rename(f.Path+oldEnding, f.Path)
	case hasOld && f.After == "" && w.exists(f.Path):
		return w.Remove(f.Path + oldEnding) // It was edited, and not yet deleted.
	case hasOld:
		return fmt.Errorf("it has been edited since; its earlier text is in %s, so merge the two by hand, and delete that", f.Path+oldEnding)
	case f.Before == "" && isNew:
		return w.Remove(f.Path)
	}
	return nil // Someone else has changed it, before the write came to it or after.
}

// removeOldVersions ends a write that has replaced every file.
func (w *writer) removeOldVersions() error {
	for _, f := range w.record.Files {
		if f.Before == "" {
			continue
		}
		if err := w.removeIfThere(f.Path + oldEnding); err != nil {
			return err
		}
	}
	return w.Remove(finishedName)
}

func (w *writer) removeIfThere(name string) error {
	if !w.exists(name) {
		return nil
	}
	return w.Remove(name)
}
