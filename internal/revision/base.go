package revision

import (
	"crypto/sha1" //nolint:gosec // Git names its objects by it.
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"path/filepath"

	"fluxmigrate/internal/tree"
)

// Base is what a pull request is compared with.
type Base struct {
	*Repository
	// Tip is the commit that the revision names, and Parted the one at which HEAD parted from it. In a shallow clone that
	// does not reach so far, that is Tip too. Both are "" before the first commit.
	Tip, Parted string
}

// OpenBase finds the base that a revision such as "origin/main" gives the checkout around a folder.
func OpenBase(dir, revision string) (*Base, error) {
	r, err := Open(dir)
	if err != nil {
		return nil, err
	}
	tip, err := r.Commit(revision)
	switch {
	case err != nil && revision == "HEAD": // A hook runs before the first commit too.
		return &Base{Repository: r}, nil //nolint:nilerr // Then everything is new.
	case err != nil:
		return nil, err
	}
	b := &Base{Repository: r, Tip: tip, Parted: r.MergeBase(tip, "HEAD")}
	if b.Parted == "" {
		b.Parted = tip
	}
	return b, nil
}

// Files returns the files as they were where HEAD parted. Those that a later tree has unchanged are shared with it.
func (b *Base) Files(later *tree.Tree) (*tree.Tree, error) {
	if b.Parted == "" {
		return tree.Lazy(b.dir, nil, nil), nil
	}
	files, err := b.Snapshot(b.Parted)
	if err != nil {
		return nil, err
	}
	return files.Sharing(later, func(name string, raw []byte) bool { return files.Entries[name].holds(raw) }), nil
}

// holds reports whether an entry has this content, without reading it.
func (e Entry) holds(raw []byte) bool {
	sum := sha1.New() //nolint:gosec // As above.
	if len(e.Hash) == hex.EncodedLen(sha256.Size) {
		sum = sha256.New()
	}
	fmt.Fprintf(sum, "blob %d\x00", len(raw))
	sum.Write(raw)
	return hex.EncodeToString(sum.Sum(nil)) == e.Hash
}

// File returns one file of a commit, or nil if it has none. The commit may be "".
func (r *Repository) File(commit, name string) ([]byte, error) {
	if commit == "" || !r.Has(commit, name) {
		return nil, nil
	}
	return r.blobs.read(commit + ":" + r.prefix + name)
}

// FindUp returns the nearest folder on disk, from a path upwards, in which a commit has a file, or "".
func (r *Repository) FindUp(commit, from, name string) string {
	top := Repository{top: r.top}
	for dir := path.Clean(r.prefix + from); commit != ""; dir = path.Dir(dir) {
		if top.Has(commit, path.Join(dir, name)) {
			return filepath.Join(r.top, dir)
		}
		if dir == "." {
			break
		}
	}
	return ""
}
