package charts

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/ignore"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

const (
	// maxArchive is twice what source-controller accepts.
	maxArchive = 20 << 20
	// maxUnpacked counts a chart with all the archives inside it. Helm's own limit holds for each of them alone.
	maxUnpacked = 100 << 20
)

var errTooLarge = fmt.Errorf("it unpacks to more than the limit of %d MiB", maxUnpacked>>20)

// folders reads charts from a snapshot, so that no link leads out of it.
type folders struct {
	tree *tree.Tree
	// names are the files and links, in order.
	names func() []string
}

func newFolders(t *tree.Tree) *folders {
	return &folders{t, sync.OnceValue(func() []string { return slices.Sorted(slices.Values(append(t.Files(), t.Links()...))) })}
}

func (f *folders) holdsChart(dir string) bool {
	resolved, _ := f.tree.Resolve(path.Join(dir, "Chart.yaml"))
	return dir != "" && f.tree.IsFile(resolved)
}

func (f *folders) read(name string) ([]byte, error) {
	resolved, _ := f.tree.Resolve(name)
	return f.tree.Read(resolved)
}

// list returns the paths below a folder, counted from it. It follows links that stay in the tree.
func (f *folders) list(dir string, depth int) []string {
	dir, _ = f.tree.Resolve(dir)
	prefix, all := strings.TrimPrefix(dir+"/", "./"), f.names()
	var names []string
	for i, _ := slices.BinarySearch(all, prefix); i < len(all) && strings.HasPrefix(all[i], prefix); i++ {
		name := all[i][len(prefix):]
		if resolved, _ := f.tree.Resolve(all[i]); f.tree.IsFile(resolved) {
			names = append(names, name)
		} else if f.tree.IsDir(resolved) && depth < maxDepth && !tree.Within(dir, resolved) {
			for _, below := range f.list(resolved, depth+1) {
				names = append(names, path.Join(name, below))
			}
		}
	}
	return names
}

// entry tells Helm's ignore rules the one thing that they ask about a path.
type entry struct {
	fs.FileInfo
	dir bool
}

func (e entry) IsDir() bool { return e.dir }

func (f *folders) load(dir string) (*chart.Chart, error) {
	raw, _ := f.read(path.Join(dir, ignore.HelmIgnore)) // Without the file, nothing is ignored.
	ignored, err := ignore.Parse(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("%s has a pattern that Helm refuses", path.Join(dir, ignore.HelmIgnore))
	}
	ignored.AddDefaults()
	var files []*loader.BufferedFile
	for _, name := range f.list(dir, 0) {
		skip := ignored.Ignore(name, entry{})
		for parent := path.Dir(name); parent != "." && !skip; parent = path.Dir(parent) {
			skip = ignored.Ignore(parent, entry{dir: true})
		}
		if skip {
			continue
		}
		raw, err := f.read(path.Join(dir, name))
		if err != nil {
			return nil, fmt.Errorf("%s cannot be read: %w", path.Join(dir, name), err)
		}
		files = append(files, &loader.BufferedFile{Name: name, Data: bytes.TrimPrefix(raw, []byte("\uFEFF"))})
	}
	return loadFiles(dir, files)
}

func loadArchive(name string, raw []byte) (*chart.Chart, error) {
	if len(raw) > maxArchive {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxArchive>>20)
	}
	files, err := loader.LoadArchiveFiles(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("%s cannot be unpacked: %w", name, err)
	}
	return loadFiles(name, files)
}

func loadFiles(name string, files []*loader.BufferedFile) (*chart.Chart, error) {
	defer MuteHelm()()
	room := maxUnpacked
	if err := measure(files, &room, 0); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	c, err := loader.LoadFiles(files)
	if err != nil {
		// After its first words, the error may quote values.yaml.
		reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "validation: "), ": ")
		return nil, fmt.Errorf("%s is no valid chart: %s", name, reason)
	}
	sortDependencies(c)
	return c, nil
}

// sortDependencies undoes the random order in which Helm loads them.
func sortDependencies(c *chart.Chart) {
	slices.SortFunc(c.Dependencies(), func(a, b *chart.Chart) int { return strings.Compare(a.Name(), b.Name()) })
	for _, d := range c.Dependencies() {
		sortDependencies(d)
	}
}

// parsedFiles are those that Helm reads as YAML when it loads a chart.
var parsedFiles = []string{"Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock", "values.yaml"}

func measure(files []*loader.BufferedFile, room *int, depth int) error {
	if depth > maxDepth {
		return errors.New("its archives nest too deeply")
	}
	for _, f := range files {
		*room -= len(f.Data)
		if *room < 0 {
			return errTooLarge
		}
		if slices.Contains(parsedFiles, path.Base(f.Name)) && manifest.AliasesPassLimit(string(f.Data)) {
			return fmt.Errorf("the aliases in %s expand past the limit", f.Name)
		}
		if path.Ext(f.Name) != ".tgz" || !strings.HasPrefix(f.Name, "charts/") {
			continue
		}
		inner, err := loader.LoadArchiveFiles(bytes.NewReader(f.Data))
		if err != nil {
			return fmt.Errorf("%s cannot be unpacked: %w", f.Name, err)
		}
		if err := measure(inner, room, depth+1); err != nil {
			return err
		}
	}
	return nil
}
