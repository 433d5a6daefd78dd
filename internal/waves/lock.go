package waves

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// LockFile lies in the root from the first wave to the last. Neither Flux reads a file with its ending.
const LockFile = ".migrate.lock"

const lockVersion = 1

const lockHeader = `# Written by "migrate convert --for-cluster". Commit it, and do not edit it. The last wave deletes it.
# It says which clusters have moved, and keeps the earlier text of their files, from which each wave is planned.
`

// lock is what one wave leaves for the next.
type lock struct {
	Version int          `yaml:"version"`
	Sides   []lockedSide `yaml:"sides"`
	Forks   []fork       `yaml:"forks,omitempty"`
	Files   []lockedFile `yaml:"files,omitempty"`
}

// lockedSide is some clusters that were converted in the same way.
type lockedSide struct {
	Name     string   `yaml:"name"`
	Clusters []string `yaml:"clusters"`
	recipe   `yaml:",inline"`
}

// recipe is how a side is converted.
type recipe struct {
	// Flags holds the options beyond those of .migrate.yaml, in that file's form.
	Flags string `yaml:"flags,omitempty"`
	// Only is empty if every release converts.
	Only []selection `yaml:"only,omitempty"`
}

func (r recipe) equal(other recipe) bool { return reflect.DeepEqual(r, other) }

// selection is the PATH arguments and --select patterns of one run.
type selection struct {
	Paths  []string `yaml:"paths"`
	Select []string `yaml:"select,omitempty"`
}

// fork is a folder that holds another version of some files of a folder.
type fork struct {
	Folder string   `yaml:"folder"`
	Of     string   `yaml:"of"`
	Sides  []string `yaml:"sides,flow"`
}

// lockedFile is a file that a wave wrote or deleted. Its texts and digests are those with no path pointed at a fork.
type lockedFile struct {
	Path string `yaml:"path"`
	// Of is where a whole conversion has the file, if that is not Path.
	Of    string   `yaml:"of,omitempty"`
	Sides []string `yaml:"sides,flow"`
	// Respelled holds the earlier spelling of each path that points elsewhere now.
	Respelled map[string]string `yaml:"respelled,omitempty"`
	// Legacy is the digest of the legacy file at Of, Planned that of its conversion, and Written that of what the run
	// made of it with facts that later runs may lack, such as a running cluster's. Each is empty for no file.
	Legacy  string `yaml:"legacy,omitempty"`
	Planned string `yaml:"planned,omitempty"`
	Written string `yaml:"written,omitempty"`
	// Before is the legacy file at Path. After is the conversion, unless that changed nothing.
	Before *text `yaml:"before,omitempty"`
	After  *text `yaml:"after,omitempty"`
}

func (f lockedFile) origin() string {
	if f.Of == "" {
		return f.Path
	}
	return f.Of
}

// text is a file's bytes. It takes one line, so that a reviewer can pass over it and a search does not find its lines.
type text string

func (t text) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(t)}, nil
}

func textOf(f *manifest.File) *text {
	if f == nil {
		return nil
	}
	return new(text(f.Bytes()))
}

func (t *text) file(name string) *manifest.File {
	if t == nil {
		return nil
	}
	return manifest.ParseAny(name, []byte(*t))
}

// readLock returns an empty lock for a tree with none.
func readLock(t *tree.Tree) (*lock, error) {
	l := &lock{}
	if !Begun(t) {
		return l, nil
	}
	raw, err := t.Read(LockFile)
	if err == nil {
		err = yaml.Unmarshal(raw, l)
	}
	if err == nil && l.Version > lockVersion {
		return nil, fmt.Errorf("%s has version %d, and this migrate reads version %d; upgrade migrate", LockFile, l.Version, lockVersion)
	}
	if err == nil {
		err = l.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; restore the file from Git, or run `migrate resolve` if a merge changed it", LockFile, err)
	}
	return l, nil
}

func (l *lock) validate() error {
	if l.Version != lockVersion || len(l.Sides) == 0 {
		return errors.New("it has no version, or names no cluster")
	}
	var paths []string
	for _, f := range l.Forks {
		paths = append(paths, f.Folder, f.Of)
	}
	for _, f := range l.Files {
		paths = append(paths, f.Path, f.origin())
	}
	for _, name := range paths {
		if !filepath.IsLocal(name) || name != path.Clean(name) || slices.Contains(strings.Split(name, "/"), ".git") {
			return fmt.Errorf("%q is no path in the repository", name)
		}
	}
	return nil
}

func (l *lock) print() (*manifest.File, error) {
	out := bytes.NewBufferString(lockHeader)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(l), encoder.Close()); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", LockFile, err)
	}
	return manifest.Parse(LockFile, out.Bytes()), nil
}

// sideOf returns the side of a cluster. For one that has not moved, that has only the legacy side's name.
func (l *lock) sideOf(cluster string) lockedSide {
	for _, s := range l.Sides {
		if slices.Contains(s.Clusters, cluster) {
			return s
		}
	}
	return lockedSide{Name: legacySide}
}

// forkOf returns the fork that holds a path, or nil.
func (l *lock) forkOf(name string) *fork {
	for i, f := range l.Forks {
		if tree.Within(name, f.Folder) {
			return &l.Forks[i]
		}
	}
	return nil
}

// unforked returns the path that one in a fork stands for, and any other as it is.
func (l *lock) unforked(name string) string {
	if f := l.forkOf(name); f != nil {
		return path.Join(f.Of, tree.Rel(f.Folder, name))
	}
	return name
}
