// Package tree is a snapshot of a repository's files, and the only code that writes to them.
//
// A [Tree] never changes: [Tree.With] gives the one that some changes would lead to, and [Tree.Write] puts changes on
// disk, all or none. No link is followed out of the tree. One writer at a time holds a lock, and [Recover] settles
// a write that was killed.
package tree

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"fluxmigrate/internal/manifest"
)

// Tree is a set of files. Paths count from its root and use forward slashes. Each file is read and parsed once, when
// first needed, and its methods may be called concurrently.
type Tree struct {
	// dir is the folder on disk, or "".
	dir       string
	gitPrefix string
	files     map[string]*file
	dirs      map[string]bool
	// links holds each symbolic link's target, or "" where that is outside the tree.
	links map[string]string
	// pool holds the keys that its files have in common.
	pool *manifest.Pool
	// sorted lists the files. It is first called once the tree is complete.
	sorted func() []string
	// nested are the folders that hold another Git repository.
	nested []string
	// Unreadable are the folders that could not be listed.
	Unreadable []*fs.PathError
}

type file struct {
	read  func() ([]byte, error)
	parse func() *manifest.File
	// parsed is set once the file has been read as YAML, so that a plan may rest on it.
	parsed atomic.Bool
}

func (t *Tree) newFile(name string, read func() ([]byte, error)) *file {
	f, pool := &file{read: sync.OnceValues(read)}, t.pool
	f.parse = sync.OnceValue(func() *manifest.File {
		raw, err := f.read()
		if err != nil {
			return &manifest.File{Path: name, Err: &manifest.SyntaxError{Line: 1, Problem: cause(err).Error()}}
		}
		f.parsed.Store(true)
		return manifest.ParseShared(name, raw, pool)
	})
	return f
}

// InMemory makes a tree from file contents, and from symbolic links with their targets as written.
func InMemory(contents map[string][]byte, links map[string]string) *Tree {
	t := &Tree{gitPrefix: ".", files: map[string]*file{}, dirs: map[string]bool{".": true}, links: map[string]string{}}
	t.pool, t.sorted = new(manifest.Pool), sync.OnceValue(t.sortFiles)
	for name, raw := range contents {
		t.add(name, t.newFile(name, func() ([]byte, error) { return raw, nil }))
	}
	for name, target := range links {
		t.link(name, target)
	}
	return t
}

// Lazy makes a tree for another state of a folder, whose files are read on demand.
func Lazy(dir string, readers map[string]func() ([]byte, error), links map[string]string) *Tree {
	t := InMemory(nil, links)
	t.setDir(dir)
	for name, read := range readers {
		t.add(name, t.newFile(name, read))
	}
	return t
}

func (t *Tree) add(name string, f *file) {
	t.files[name] = f
	t.addParents(name)
}

func (t *Tree) addParents(name string) {
	for dir := path.Dir(name); !t.dirs[dir]; dir = path.Dir(dir) {
		t.dirs[dir] = true
	}
}

func (t *Tree) link(name, target string) {
	t.addParents(name)
	t.links[name] = path.Join(path.Dir(name), target)
	if path.IsAbs(target) || escapes(t.links[name]) {
		t.links[name] = ""
	}
}

func escapes(name string) bool { return name == ".." || strings.HasPrefix(name, "../") }

// Dir is the folder on disk that the tree was read from, or "".
func (t *Tree) Dir() string { return t.dir }

// Files returns the paths of the regular files, in order.
func (t *Tree) Files() []string { return slices.Clone(t.sorted()) }

func (t *Tree) sortFiles() []string { return slices.Sorted(maps.Keys(t.files)) }

// FilesBelow returns the paths of the regular files in a folder and its subfolders, in order. They must not be changed.
func (t *Tree) FilesBelow(dir string) []string { return Below(t.sorted(), dir) }

// Below returns the part of some sorted paths that lies below a folder.
func Below(sorted []string, dir string) []string {
	if dir == "." {
		return sorted
	}
	from, _ := slices.BinarySearch(sorted, dir+"/")
	to, _ := slices.BinarySearch(sorted, dir+string('/'+1))
	return sorted[from:to:to]
}

// Dirs returns the folders that hold something, in order.
func (t *Tree) Dirs() []string { return slices.Sorted(maps.Keys(t.dirs)) }

// Links returns the paths of the symbolic links, in order.
func (t *Tree) Links() []string { return slices.Sorted(maps.Keys(t.links)) }

// IsFile reports whether a path is a regular file.
func (t *Tree) IsFile(name string) bool { return t.files[name] != nil }

// IsDir reports whether a path is a folder.
func (t *Tree) IsDir(name string) bool { return t.dirs[name] }

// IsLink reports whether a path is a symbolic link.
func (t *Tree) IsLink(name string) bool {
	_, link := t.links[name]
	return link
}

// Exists reports whether a path is taken.
func (t *Tree) Exists(name string) bool { return t.IsLink(name) || t.IsFile(name) || t.IsDir(name) }

// Nested returns the folders that hold another Git repository.
func (t *Tree) Nested() []string { return slices.Clone(t.nested) }

// IsNested reports whether a path belongs to another Git repository, such as a submodule.
func (t *Tree) IsNested(name string) bool {
	return slices.ContainsFunc(t.nested, func(dir string) bool { return Within(name, dir) })
}

// Resolve follows the links in a path. It fails if they leave the tree or form a loop.
func (t *Tree) Resolve(name string) (string, bool) {
	const maxLinks = 40
	name = path.Clean(name)
	for range maxLinks {
		if path.IsAbs(name) || escapes(name) {
			return "", false
		}
		link := ""
		for prefix := name; prefix != "." && len(t.links) > 0; prefix = path.Dir(prefix) {
			if _, ok := t.links[prefix]; ok {
				link = prefix
			}
		}
		if link == "" {
			return name, true
		}
		if t.links[link] == "" {
			return "", false
		}
		name = path.Join(t.links[link], name[len(link):])
	}
	return "", false
}

// Read returns a regular file's bytes, which must not be changed.
func (t *Tree) Read(name string) ([]byte, error) {
	if f := t.files[name]; f != nil {
		return f.read()
	}
	return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
}

// Parse returns a regular file as YAML, or nil if there is no such file.
func (t *Tree) Parse(name string) *manifest.File {
	if f := t.files[name]; f != nil {
		return f.parse()
	}
	return nil
}

// Change is a file's new content.
type Change struct {
	Path string
	// After is nil if the file is deleted.
	After *manifest.File
}

// Action says what a change does to the tree: "create", "edit" or "delete".
func (t *Tree) Action(c Change) string {
	switch {
	case c.After == nil:
		return "delete"
	case t.IsFile(c.Path):
		return "edit"
	}
	return "create"
}

// With returns the tree as it would be after the changes. It shares the other files with t.
func (t *Tree) With(changes []Change) *Tree { return t.with(changes, (*manifest.File).Exact) }

// WithShared is With for a reader that needs no lines and makes no edit. It spares parsing the changed files again.
func (t *Tree) WithShared(changes []Change) *Tree {
	return t.with(changes, func(f *manifest.File) *manifest.File { return f })
}

func (t *Tree) with(changes []Change, view func(*manifest.File) *manifest.File) *Tree {
	next := t.clone()
	next.dir = ""
	for _, c := range changes {
		if c.After == nil {
			delete(next.files, c.Path)
			continue
		}
		next.add(c.Path, &file{
			read:  func() ([]byte, error) { return c.After.Bytes(), nil },
			parse: sync.OnceValue(func() *manifest.File { return view(c.After) }),
		})
	}
	return next
}

// clone returns a tree with the same files, which may be changed until it is first used.
func (t *Tree) clone() *Tree {
	next := *t
	next.files, next.dirs, next.sorted = maps.Clone(t.files), maps.Clone(t.dirs), sync.OnceValue(next.sortFiles)
	return &next
}

// Within reports whether name is dir or lies below it.
func Within(name, dir string) bool {
	return dir == "." || (strings.HasPrefix(name, dir) && (len(name) == len(dir) || name[len(dir)] == '/'))
}

// WithinAny reports whether name is within one of the paths.
func WithinAny(name string, paths []string) bool {
	return slices.ContainsFunc(paths, func(dir string) bool { return Within(name, dir) })
}

// CommonDir returns the deepest folder that holds all the files.
func CommonDir(files []string) string {
	if len(files) == 0 {
		return "."
	}
	dir := path.Dir(files[0])
	for _, name := range files {
		for !Within(name, dir) {
			dir = path.Dir(dir)
		}
	}
	return dir
}

// Rel returns the path that leads from a folder to name.
func Rel(dir, name string) string {
	up := ""
	for ; !Within(name, dir); dir = path.Dir(dir) {
		up += "../"
	}
	if dir != "." {
		name = strings.TrimPrefix(name[len(dir):], "/")
	}
	return path.Clean(up + name)
}
