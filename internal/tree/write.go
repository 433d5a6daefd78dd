package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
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
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return t.write(root, changes)
}

func (t *Tree) write(d disk, changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	w := &writer{disk: d, tree: t}
	for _, c := range changes {
		if err := w.stage(c); err != nil {
			w.discard()
			return fmt.Errorf("cannot write %s: %w; no file was changed", c.Path, cause(err))
		}
	}
	if name, err := w.checkInputs(changes); err != nil {
		w.discard()
		return fmt.Errorf("%s: %w; no file was changed", name, cause(err))
	}
	if err := w.create(marker, nil, nil); err != nil {
		w.discard()
		return fmt.Errorf("cannot write %s: %w; no file was changed", marker, cause(err))
	}
	for i, c := range changes {
		if err := w.commit(c); err != nil {
			if undoErr := w.undo(changes[:i]); undoErr != nil {
				return fmt.Errorf("cannot write %s: %w; nor put back %w; the earlier text of each changed file is beside it, in *%s",
					c.Path, cause(err), undoErr, oldEnding)
			}
			w.discard()
			return fmt.Errorf("cannot write %s: %w; every file was put back", c.Path, cause(err))
		}
	}
	for _, name := range w.staged { // The marker goes last, so that a kill here counts as one after a finished write.
		_ = w.Remove(name)
	}
	return nil
}

// writer is one write. It first stages each file's old and new version beside it, and only then replaces the files.
type writer struct {
	disk
	tree *Tree
	// staged and dirs are what has been created.
	staged, dirs []string
}

var errChanged = errors.New("it changed while migrate ran; run it again")

func (c Change) backup() string {
	if c.After == nil {
		return c.Path + goneEnding
	}
	return c.Path + oldEnding
}

func (w *writer) stage(c Change) error {
	if resolved, _ := w.tree.Resolve(c.Path); resolved != c.Path {
		return errors.New("its path holds a symbolic link")
	}
	info, err := w.unchanged(c.Path)
	if err != nil {
		return err
	}
	if info == nil {
		err = w.makeDir(path.Dir(c.Path))
	} else {
		before, _ := w.tree.Read(c.Path)
		err = w.create(c.backup(), before, info)
	}
	if err != nil || c.After == nil {
		return err
	}
	return w.create(c.Path+newEnding, c.After.Bytes(), info)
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

func (w *writer) makeDir(dir string) error {
	if _, err := w.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := w.makeDir(path.Dir(dir)); err != nil {
		return err
	}
	w.dirs = append(w.dirs, dir)
	return w.Mkdir(dir, 0o777)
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
	w.staged = append(w.staged, name)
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

func (w *writer) undo(done []Change) error {
	var failed error
	for _, c := range done {
		var err error
		if w.tree.IsFile(c.Path) {
			err = w.Rename(c.backup(), c.Path)
		} else {
			err = w.Remove(c.Path)
		}
		if err != nil && failed == nil {
			failed = fmt.Errorf("%s: %w", c.Path, cause(err))
		}
	}
	return failed
}

// discard removes what is left of the staged files. One that stays is named by the next run.
func (w *writer) discard() {
	for _, name := range slices.Backward(w.staged) { // The marker goes first.
		_ = w.Remove(name)
	}
	for _, dir := range slices.Backward(w.dirs) {
		_ = w.Remove(dir)
	}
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
