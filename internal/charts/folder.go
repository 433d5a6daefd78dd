package charts

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/ignore"

	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/tree"
)

// folders reads charts from a snapshot, so that no link leads out of it.
type folders struct {
	tree *tree.Tree
	// names are the files and links, in order.
	names     func() []string
	artifacts once[artifactKey, *packing.Artifact]
}

type artifactKey struct {
	dir, path string
	packer    packing.Packer
}

func newFolders(t *tree.Tree) *folders {
	names := func() []string { return slices.Sorted(slices.Values(append(t.Files(), t.Links()...))) }
	return &folders{tree: t, names: sync.OnceValue(names)}
}

func (f *folders) holdsChart(dir string) bool {
	resolved, _ := f.tree.Resolve(path.Join(dir, "Chart.yaml"))
	return dir != "" && f.tree.IsFile(resolved)
}

func (f *folders) read(name string) ([]byte, error) {
	resolved, _ := f.tree.Resolve(name)
	return f.tree.Read(resolved)
}

// list returns the paths below a folder, counted from it. It follows links, and lists one that it cannot follow.
func (f *folders) list(dir string, depth int) []string {
	dir, _ = f.tree.Resolve(dir)
	prefix, all := strings.TrimPrefix(dir+"/", "./"), f.names()
	var names []string
	for i, _ := slices.BinarySearch(all, prefix); i < len(all) && strings.HasPrefix(all[i], prefix); i++ {
		name := all[i][len(prefix):]
		resolved, _ := f.tree.Resolve(all[i])
		if !f.tree.IsDir(resolved) || depth == maxDepth || tree.Within(dir, resolved) {
			names = append(names, name)
			continue
		}
		for _, below := range f.list(resolved, depth+1) {
			names = append(names, path.Join(name, below))
		}
	}
	return names
}

// view is a Git repository within a snapshot, as one packer gets it.
type view struct {
	*folders
	*packing.Artifact
	packer packing.Packer
}

// viewOf takes the folder dir of the snapshot for the one that has the path fromRoot in its Git repository.
func (f *folders) viewOf(dir, fromRoot string, packer packing.Packer) *view {
	artifact, _ := f.artifacts.get(artifactKey{dir, fromRoot, packer}, func() (*packing.Artifact, error) {
		return packing.NewArtifact(packing.Repository{Tree: f.tree, Dir: dir, Path: fromRoot}, packer), nil
	})
	return &view{f, artifact, packer}
}

// entry tells Helm's ignore rules the one thing that they ask about a path.
type entry struct {
	fs.FileInfo
	dir bool
}

func (e entry) IsDir() bool { return e.dir }

// helmIgnores returns the test of a chart's .helmignore, for paths that count from the chart.
func (v *view) helmIgnores(dir string) (func(name string) bool, error) {
	file := path.Join(dir, ignore.HelmIgnore)
	var raw []byte
	if v.Omits(file) == nil {
		raw, _ = v.read(file) // Without the file, nothing is ignored.
	}
	rules, err := ignore.Parse(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("%s has a pattern that Helm refuses", file)
	}
	rules.AddDefaults()
	return func(name string) bool {
		ignored := rules.Ignore(name, entry{})
		for parent := path.Dir(name); parent != "." && !ignored; parent = path.Dir(parent) {
			ignored = rules.Ignore(parent, entry{dir: true})
		}
		return ignored
	}, nil
}

// load reads a chart's folder, and notes in a Chart what it goes without.
func (v *view) load(dir string, into *Chart) (*chart.Chart, error) {
	if omitted := v.Omits(path.Join(dir, "Chart.yaml")); omitted != nil {
		return nil, v.lacks("the chart "+v.FromRoot(dir), *omitted)
	}
	ignores, err := v.helmIgnores(dir)
	if err != nil {
		return nil, err
	}
	into.Missing = append(into.Missing, v.Unseen(dir)...)
	var files []*loader.BufferedFile
	var lost *packing.Omission
	for _, name := range slices.DeleteFunc(v.list(dir, 0), ignores) {
		file := path.Join(dir, name)
		into.files = append(into.files, gitFile{file, dir, packing.RoleOf(name)})
		if omitted := v.Omits(file); omitted != nil {
			lost = cmp.Or(lost, omitted)
			continue
		}
		if resolved, _ := v.tree.Resolve(file); !v.tree.IsFile(resolved) {
			into.Missing = append(into.Missing, "what the link "+v.FromRoot(file)+" leads to")
			continue
		}
		raw, err := v.read(file)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be read: %w", file, err)
		}
		if err := v.packer.CheckSize(v.FromRoot(file), len(raw)); err != nil {
			return nil, err
		}
		files = append(files, &loader.BufferedFile{Name: name, Data: bytes.TrimPrefix(raw, []byte("\uFEFF"))})
	}
	c, err := loadFiles(dir, files)
	if err != nil && v.packer.IsFlux() && lost != nil {
		return nil, &packing.Failure{Cause: fmt.Sprintf("without %s, %v", lost, err), Remedy: lost.Remedy()}
	}
	return c, err
}

// lacks returns the error for something that a packer needs and does not get.
func (v *view) lacks(what string, omitted packing.Omission) error {
	if !v.packer.IsFlux() {
		return fmt.Errorf("%s is in the submodule %s, which the operator did not check out", what, omitted.Path)
	}
	return &packing.Failure{Cause: fmt.Sprintf("it needs %s, and the artifact lacks %s", what, omitted), Remedy: omitted.Remedy()}
}
