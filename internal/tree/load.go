package tree

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Load lists the files below a folder. It follows no link.
func Load(dir string) (*Tree, error) {
	t := InMemory(nil, nil)
	t.setDir(dir)
	err := filepath.WalkDir(dir, func(full string, entry fs.DirEntry, err error) error {
		rel, relErr := filepath.Rel(dir, full)
		name := filepath.ToSlash(rel)
		switch {
		case relErr != nil:
			return relErr
		case err != nil && name == ".":
			return err
		case err != nil:
			t.Unreadable = append(t.Unreadable, &fs.PathError{Op: "list", Path: name, Err: cause(err)})
		case entry.Name() == ".git" && name != ".":
			if name != ".git" {
				t.nested = append(t.nested, path.Dir(name))
			}
			if entry.IsDir() {
				return filepath.SkipDir
			}
		case entry.IsDir():
			t.dirs[name] = true
		case entry.Type()&fs.ModeSymlink != 0:
			t.link(name, linkTarget(full))
		case entry.Type().IsRegular():
			t.files[name] = t.newFile(name, func() ([]byte, error) { return ReadFile(full) })
		}
		return nil
	})
	return t, err
}

func (t *Tree) setDir(dir string) {
	t.dir = dir
	if rel, err := filepath.Rel(FindUp(dir, ".git"), dir); err == nil {
		t.gitPrefix = filepath.ToSlash(rel)
	}
}

// linkTarget returns a link's target, relative to the link's folder where that is possible.
func linkTarget(link string) string {
	target, err := os.Readlink(link)
	if err == nil && filepath.IsAbs(target) {
		target, err = filepath.Rel(filepath.Dir(link), target)
	}
	if err != nil {
		return "/"
	}
	return filepath.ToSlash(target)
}

// FindUp returns the nearest folder, from dir upwards, that holds one of the names, or "".
func FindUp(dir string, names ...string) string {
	for {
		for _, name := range names {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return dir
			}
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}

// GitPrefix returns the path from the Git root to the tree's root, which is "." if they are the same or there is no Git.
func (t *Tree) GitPrefix() string { return t.gitPrefix }
