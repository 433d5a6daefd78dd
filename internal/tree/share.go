package tree

import (
	"errors"
	"io/fs"
	"sync"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
)

// Sharing returns t with each file that other has with the same content taken from there, so that it is read and parsed
// once for both. isSame judges other's bytes, when the file is first needed.
func (t *Tree) Sharing(other *Tree, isSame func(name string, raw []byte) bool) *Tree {
	next := t.clone()
	for name, own := range t.files {
		theirs := other.files[name]
		if theirs == nil {
			continue
		}
		chosen := sync.OnceValue(func() *file {
			if raw, err := theirs.read(); err == nil && isSame(name, raw) {
				return theirs
			}
			return own
		})
		next.files[name] = &file{
			read:  func() ([]byte, error) { return chosen().read() },
			parse: func() *manifest.File { return chosen().parse() },
		}
	}
	return next
}

// ErrLeftOut is why a folder is among Unreadable although it could be listed.
var ErrLeftOut = errors.New("a sparse checkout leaves out")

// Adding returns t with the files that a sparse checkout leaves out, which it takes from another tree.
func (t *Tree) Adding(other *Tree, names []string) *Tree {
	next := t.clone()
	for _, name := range names {
		if f := other.files[name]; f != nil && !t.Exists(name) {
			next.add(name, f)
		}
	}
	next.Unreadable = subset.Where(t.Unreadable, func(err *fs.PathError) bool { return !errors.Is(err, ErrLeftOut) })
	return next
}
