package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/tree"
)

// StreamName is the path under which standard input appears.
const StreamName = "stdin"

// Open reads the repository around some paths on disk. If root is "", it is the nearest folder with a .migrate.yaml,
// else the Git root, else the paths' own folder. Options that flags leaves unset come from that file.
func Open(root string, paths []string, flags config.Config) (*Repository, error) {
	t, selected, err := LoadTree(root, paths)
	if err != nil {
		return nil, err
	}
	c, err := Configure(t.Dir(), flags)
	if err != nil {
		return nil, err
	}
	return New(t, c, selected)
}

// LoadTree returns the tree around some paths, and the paths from its root.
func LoadTree(root string, paths []string) (*tree.Tree, []string, error) {
	if len(paths) == 0 {
		paths = []string{cmp.Or(root, ".")}
	}
	full := make([]string, len(paths))
	for i, name := range paths {
		var err error
		if full[i], err = realPath(name); err != nil {
			return nil, nil, err
		}
	}
	root, err := findRoot(root, full)
	if err != nil {
		return nil, nil, err
	}
	var selected []string
	for i := range full {
		rel, inside := relative(root, full[i])
		if !inside {
			return nil, nil, fmt.Errorf("%s is outside the repository at %s; give paths of one repository, or another --root",
				paths[i], root)
		}
		selected = append(selected, rel)
	}
	t, err := tree.Load(root)
	if err == nil {
		err = t.CheckNoKilledWrite()
	}
	t.Unreadable = append(t.Unreadable, sparseOverlays(t)...)
	return t, selected, err
}

// sparseOverlays returns the folders whose kustomization or .flux.yaml is tracked, and not on disk.
func sparseOverlays(t *tree.Tree) (folders []*fs.PathError) {
	for _, name := range revision.LeftOut(t.Dir()) {
		if !t.Exists(name) && (overlay.IsKustomization(name) || path.Base(name) == fluxConfigName) {
			why := fmt.Errorf("%w its %s, which `git sparse-checkout disable` brings back", tree.ErrLeftOut, path.Base(name))
			folders = append(folders, &fs.PathError{Op: "list", Path: path.Dir(name), Err: why})
		}
	}
	return folders
}

// OpenStream reads manifests that belong to no repository. Only a .migrate.yaml is looked for, from root or the
// working folder upwards.
func OpenStream(in io.Reader, root string, flags config.Config) (*Repository, error) {
	raw, err := tree.ReadAll(in)
	if err != nil {
		return nil, fmt.Errorf("cannot read standard input: %w", err)
	}
	dir, err := realPath(cmp.Or(root, "."))
	if err != nil {
		return nil, err
	}
	c, err := Configure(cmp.Or(tree.FindUp(dir, config.FileName, ".git"), dir), flags)
	if err != nil {
		return nil, err
	}
	return FromStream(raw, c), nil
}

// FromStream reads one file's manifests.
func FromStream(raw []byte, c config.Config) *Repository {
	r := &Repository{Tree: tree.InMemory(map[string][]byte{StreamName: raw}, nil), Paths: []string{StreamName}, Stream: true}
	r.SetConfig(c)
	r.readFiles()
	r.findObjects()
	_, r.operators = r.daemons()
	r.finish()
	return r
}

// SetConfig replaces the options. It does not read the tree again, so the exclusions, the clusters, the Git URL and the
// default namespace must stay the same.
func (r *Repository) SetConfig(c config.Config) {
	if r.Stream { // It has no folders.
		c.Clusters, c.SourcesDir, c.Exclude = nil, "", nil
	}
	r.Config = c
}

func realPath(name string) (string, error) {
	full, err := filepath.Abs(name)
	if err == nil {
		full, err = filepath.EvalSymlinks(full)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s does not exist; give a file or folder of manifests", name)
	}
	return full, err
}

func findRoot(given string, paths []string) (string, error) {
	if given != "" {
		root, err := realPath(given)
		if info, statErr := os.Stat(root); err == nil && (statErr != nil || !info.IsDir()) {
			err = fmt.Errorf("--root %s is not a folder", given)
		}
		return root, err
	}
	dir := paths[0]
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir = filepath.Dir(dir)
	}
	if root := tree.FindUp(dir, config.FileName, ".git"); root != "" {
		return root, nil
	}
	for _, name := range paths {
		for _, inside := relative(dir, name); !inside && filepath.Dir(dir) != dir; _, inside = relative(dir, name) {
			dir = filepath.Dir(dir)
		}
	}
	return dir, nil
}

// Configure returns the flags over the configuration file in a folder.
func Configure(root string, flags config.Config) (config.Config, error) {
	var saved config.Config
	raw, err := tree.ReadFile(filepath.Join(root, config.FileName))
	if err == nil {
		saved, err = config.Parse(manifest.Parse(config.FileName, raw))
	} else if errors.Is(err, fs.ErrNotExist) {
		err = checkMisnamed(root)
	}
	if err != nil {
		return saved, err
	}
	return flags.Over(saved)
}

// checkMisnamed refuses a configuration file under another ending, whose options would be ignored.
func checkMisnamed(root string) error {
	entries, _ := os.ReadDir(root) // The tree reports a folder that cannot be listed.
	for _, entry := range entries {
		if name := entry.Name(); isYAML(name) && strings.EqualFold(strings.TrimSuffix(name, filepath.Ext(name))+".yaml", config.FileName) {
			return fmt.Errorf("%s is not read; rename it to %s", filepath.Join(root, name), config.FileName)
		}
	}
	return nil
}
