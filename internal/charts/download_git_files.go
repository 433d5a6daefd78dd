package charts

import (
	"sync"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"fluxmigrate/internal/tree"
)

// filesAt returns those of a commit, or of an annotated tag, in a bare repository. Each is read when it is first needed.
func filesAt(repo *git.Repository, hash string) (*tree.Tree, error) {
	resolved, err := repo.ResolveRevision(plumbing.Revision(hash))
	if err != nil {
		return nil, err
	}
	commit, err := repo.CommitObject(*resolved)
	if err != nil {
		return nil, err
	}
	all, err := commit.Files()
	if err != nil {
		return nil, err
	}
	var reading sync.Mutex // The library's readers share the pack files.
	files, links := map[string]func() ([]byte, error){}, map[string]string{}
	err = all.ForEach(func(f *object.File) (err error) {
		if f.Mode == filemode.Symlink {
			links[f.Name], err = f.Contents()
			return err
		}
		name, blob := f.Name, f.Hash
		files[name] = func() ([]byte, error) {
			reading.Lock()
			defer reading.Unlock()
			return readBlob(repo, blob)
		}
		return nil
	})
	return tree.Lazy("", files, links), err
}

func readBlob(repo *git.Repository, hash plumbing.Hash) ([]byte, error) {
	blob, err := repo.BlobObject(hash)
	if err != nil {
		return nil, err
	}
	r, err := blob.Reader()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return tree.ReadAll(r)
}
