package tree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
)

// disk is the part of os.Root that a write uses.
type disk interface {
	Lstat(name string) (fs.FileInfo, error)
	ReadFile(name string) ([]byte, error)
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Mkdir(name string, perm fs.FileMode) error
	Rename(from, to string) error
	Remove(name string) error
}

// Write applies all the changes to the folder that the tree was read from, or none.
func (t *Tree) Write(changes []Change) error {
	if t.dir == "" {
		return errors.New("these files were not read from a folder")
	}
	if len(changes) == 0 {
		return nil
	}
	unlock, err := lock(t.dir)
	if err != nil {
		return err
	}
	defer unlock()
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return t.write(root, changes)
}

// write assumes the lock.
func (t *Tree) write(d disk, changes []Change) error {
	w := &writer{disk: d, tree: t, record: t.recordOf(changes)}
	if w.exists(recordName) || w.exists(finishedName) {
		return &KilledWriteError{t.dir}
	}
	for _, c := range changes {
		if err := w.check(c); err != nil {
			return fmt.Errorf("cannot write %s: %w; no file was changed", c.Path, cause(err))
		}
	}
	if err := w.replaceAll(changes); err != nil {
		if undoErr := w.undo(); undoErr != nil {
			return fmt.Errorf("%w; nor put back %w; run it again, which first undoes the rest", err, undoErr)
		}
		return fmt.Errorf("%w; no file was changed", err)
	}
	_ = w.removeOldVersions() // The next write removes what stays, and until then every command names it.
	for _, c := range changes {
		if c.After == nil {
			w.removeEmpty(path.Dir(c.Path))
		}
	}
	return nil
}

// removeEmpty removes a folder and those above it as long as they are empty, as `git apply` does.
func (w *writer) removeEmpty(dir string) {
	for dir != "." && w.Remove(dir) == nil {
		dir = path.Dir(dir)
	}
}

// writer is one write. It lists its files in a record, stages the new and the old version of each beside it, and only then
// replaces the files. One that recovers has no tree.
type writer struct {
	disk
	tree   *Tree
	record record
}

var errChanged = errors.New("it changed while migrate ran; run it again")

// check also makes sure that the names of the two versions are free, since an undo removes what has them.
func (w *writer) check(c Change) error {
	if resolved, _ := w.tree.Resolve(c.Path); resolved != c.Path {
		return errors.New("its path holds a symbolic link")
	}
	for _, staged := range []string{c.Path + oldEnding, c.Path + newEnding} {
		if w.exists(staged) {
			return fmt.Errorf("%s is in the way; move it", staged)
		}
	}
	_, err := w.unchanged(c.Path)
	return err
}

func (w *writer) replaceAll(changes []Change) error {
	failed := func(name string, err error) error { return fmt.Errorf("cannot write %s: %w", name, cause(err)) }
	listed, _ := json.Marshal(w.record) // It has only strings.
	if err := w.create(recordName, listed, nil); err != nil {
		return failed(recordName, err)
	}
	for _, dir := range w.record.Dirs {
		// A folder that has come meanwhile may be a link.
		if err := w.Mkdir(dir, 0o777); err != nil {
			return failed(dir, err)
		}
	}
	for _, c := range changes {
		if err := w.stage(c); err != nil {
			return failed(c.Path, err)
		}
	}
	if name, err := w.checkInputs(changes); err != nil {
		return fmt.Errorf("%s: %w", name, cause(err))
	}
	for _, c := range changes {
		if err := w.commit(c); err != nil {
			return failed(c.Path, err)
		}
	}
	if err := w.Rename(recordName, finishedName); err != nil {
		return failed(finishedName, err)
	}
	return nil
}

func (w *writer) stage(c Change) error {
	info, err := w.unchanged(c.Path)
	if err == nil && c.After != nil {
		err = w.create(c.Path+newEnding, c.After.Bytes(), info)
	}
	if err != nil || info == nil {
		return err
	}
	before, _ := w.tree.Read(c.Path)
	return w.create(c.Path+oldEnding, before, info)
}

// unchanged checks that a path holds what the tree does. The result is nil if that is nothing.
func (w *writer) unchanged(name string) (fs.FileInfo, error) {
	info, err := w.Lstat(name)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && !w.tree.IsFile(name):
		return nil, nil
	case err != nil && !missing:
		return nil, err
	case missing || !w.tree.IsFile(name) || !info.Mode().IsRegular():
		return nil, errChanged
	}
	now, err := w.ReadFile(name)
	if before, _ := w.tree.Read(name); err == nil && !bytes.Equal(now, before) {
		err = errChanged
	}
	return info, err
}

// checkInputs returns a file that the changes leave alone and rest on, if it is no longer as it was read. An overlay
// that gained a namePrefix would give its release another name.
func (w *writer) checkInputs(changes []Change) (string, error) {
	staged := make(map[string]bool, len(changes))
	for _, c := range changes {
		staged[c.Path] = true
	}
	for _, name := range w.tree.Files() {
		if staged[name] || !w.tree.files[name].parsed.Load() {
			continue
		}
		if _, err := w.unchanged(name); err != nil {
			return name, err
		}
	}
	return "", nil
}

// create writes a new file with the mode and owner of like, or with the usual ones if that is nil.
func (w *writer) create(name string, content []byte, like fs.FileInfo) error {
	mode := fs.FileMode(0o666)
	if like != nil {
		mode = like.Mode().Perm()
	}
	f, err := w.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err == nil && like != nil {
		keepOwner(f, like)
		err = f.Chmod(mode) // The umask may have cleared some bits.
	}
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(cause(err), cause(f.Close()))
}

func (w *writer) commit(c Change) error {
	if _, err := w.unchanged(c.Path); err != nil {
		return err
	}
	if c.After == nil {
		return w.Remove(c.Path)
	}
	return w.Rename(c.Path+newEnding, c.Path)
}

// cause strips the path from an error of the file system, as messages name the path within the tree.
func cause(err error) error {
	var pathErr *fs.PathError
	var linkErr *os.LinkError
	switch {
	case errors.As(err, &pathErr):
		return pathErr.Err
	case errors.As(err, &linkErr):
		return linkErr.Err
	}
	return err
}
