package rescue

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var nameShared = rules.Declare(rules.Rule{
	ID: "rescue-name-shared", Severity: report.Warning,
	Title: "Different charts have one name and version",
	Why: "A chart in Git changes without a new version, and a published one can be replaced. Each is kept, and all but " +
		"the first have the start of their digest in their place's name.",
	Remedy: "Point each release at its own archive, as the entries do.",
})

// store gives each archive a file in a folder. It replaces no file, and with write unset it changes nothing.
func store(archives []*archive, dir string, write bool) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("--dir %s is a file; give a folder", dir)
	}
	// Some file systems do not tell upper from lower case.
	taken := map[string]bool{}
	claim := func(a *archive, name string) bool {
		file := filepath.Join(dir, name)
		_, err := os.Lstat(file)
		switch {
		case taken[strings.ToLower(name)]:
			return false
		case errors.Is(err, fs.ErrNotExist):
			a.FileState = ToWrite
		case holds(file, a.data):
			a.FileState = Unchanged
		default:
			return false
		}
		a.File, taken[strings.ToLower(name)] = file, true
		return true
	}
	for _, a := range archives {
		longName := fmt.Sprintf("%s-%s-%s.tgz", a.Name, a.Version, a.shortDigest())
		if !holds(filepath.Join(dir, longName), a.data) && claim(a, a.plainName()) {
			continue
		}
		if !claim(a, longName) {
			return fmt.Errorf("%s holds something else than the rescued chart; move it away, or give another --dir", filepath.Join(dir, longName))
		}
		a.releases[0].add(nameShared, "%s is another chart, so its own is %s", a.plainName(), longName)
	}
	for _, a := range archives {
		if write && a.FileState == ToWrite {
			if err := a.write(); err != nil {
				return fmt.Errorf("cannot write %s: %w; each archive in the folder is whole, and another run goes on", a.File, err)
			}
			a.FileState = Written
		}
	}
	return nil
}

// holds reports whether a file has some content. A link holds none, as Flux v2 would not follow it.
func holds(file string, data []byte) bool {
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(data)) {
		return false
	}
	present, err := os.ReadFile(file)
	return err == nil && bytes.Equal(present, data)
}

// write lets the file appear only once it is whole.
func (a *archive) write() error {
	dir, name := filepath.Split(a.File)
	dir = filepath.Clean(dir)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	partial := "." + rand.Text() + ".partial"
	defer root.Remove(partial) //nolint:errcheck // After the rename it is gone.
	if err := root.WriteFile(partial, a.data, 0o644); err != nil {
		return err
	}
	return root.Rename(partial, name)
}
