package tree

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const (
	// recordName is the file that lists a write. It is complete before anything else is created.
	recordName = ".migrate-write.json"
	// finishedName is the record's name once every file has been replaced. It is removed last.
	finishedName = ".migrate-written.json"
	// While a write is under way, the two versions of a file stand beside it under these endings.
	oldEnding = ".migrate-old"
	newEnding = ".migrate-new"
)

// record is all that a write may touch. With it, the files themselves show how far the write has come.
type record struct {
	Files []recordedFile `json:"files"`
	// Dirs are the folders to create, parents first.
	Dirs []string `json:"dirs"`
}

// recordedFile has the digests of a file's two versions. "" stands for no file.
type recordedFile struct {
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func (t *Tree) recordOf(changes []Change) record {
	var r record
	for _, c := range changes {
		f := recordedFile{Path: c.Path}
		if before, err := t.Read(c.Path); err == nil {
			f.Before = digest(before)
		}
		if c.After != nil {
			f.After = digest(c.After.Bytes())
		}
		r.Files = append(r.Files, f)
		for dir := path.Dir(c.Path); !t.IsDir(dir) && !slices.Contains(r.Dirs, dir); dir = path.Dir(dir) {
			r.Dirs = append(r.Dirs, dir)
		}
	}
	slices.Sort(r.Dirs)
	return r
}

// isValid is false for a record that no write has made, since it may have come with a commit.
func (r record) isValid() bool {
	names := slices.Clone(r.Dirs)
	for _, f := range r.Files {
		names = append(names, f.Path)
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		return !fs.ValidPath(name) || slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git")
	})
}
