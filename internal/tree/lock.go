package tree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// lockName is the file that a writer holds. The system releases it when that process ends, however it ends.
const lockName = ".migrate-write.lock"

var errBusy = errors.New("another `migrate convert --write` is at work here; wait until it has ended")

// lock fails at once if another writer has the folder.
func lock(dir string) (unlock func(), err error) {
	name := filepath.Join(dir, lockName)
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is no regular file; delete it", lockName)
	}
	file := flock.New(name, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	locked, err := file.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w; no file was changed", lockName, cause(err))
	}
	if !locked || !isStillNamed(file) {
		return nil, errors.Join(errBusy, file.Close())
	}
	return func() {
		// Windows removes no file that is open.
		removed := os.Remove(name) == nil
		_ = file.Close()
		if !removed {
			_ = os.Remove(name)
		}
	}, nil
}

// isStillNamed is false for a file that the writer before has removed between its opening and its locking.
func isStillNamed(file *flock.Flock) bool {
	held, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Lstat(file.Path())
	return err == nil && os.SameFile(held, named)
}
