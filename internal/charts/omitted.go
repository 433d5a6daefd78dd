package charts

import (
	"slices"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxmodel/packing"
)

// gitFile is a file in the folder of a chart. Both paths are those of the snapshot.
type gitFile struct {
	name, folder string
	role         packing.Role
}

// Omitted is a file that a Git chart goes without, or a link or submodule with all that is below it.
type Omitted struct {
	packing.Omission
	// Role is the weightiest among those files.
	Role packing.Role
	// Folder is that of the chart or dependency, from the Git root. It is "." for a values file.
	Folder string
}

// Omitted returns what the chart's own packer did not get.
func (c *Chart) Omitted() []Omitted {
	if c.view == nil {
		return nil
	}
	return c.OmittedBy(c.view.packer, nil)
}

// OmittedBy returns what a packer would not get of a Git chart, and of some values files with paths from the Git root.
func (c *Chart) OmittedBy(packer packing.Packer, valuesFiles []string) (all []Omitted) {
	v, files := c.view.viewOf(c.view.Dir, c.view.Path, packer), slices.Clone(c.files)
	for _, name := range valuesFiles {
		files = append(files, gitFile{v.InTree(name), v.InTree("."), packing.Rendering})
	}
	index := map[string]int{}
	for _, f := range files {
		omission := v.Omits(f.name)
		if omission == nil {
			continue
		}
		if i, seen := index[omission.Path]; seen {
			all[i].Role = max(all[i].Role, f.role)
			continue
		}
		index[omission.Path] = len(all)
		all = append(all, Omitted{*omission, f.role, v.FromRoot(f.folder)})
	}
	return all
}

// Omits returns why the chart's packer does not get a file that its Git repository has, or nil.
func (c *Chart) Omits(name string) *packing.Omission {
	if c.view == nil {
		return nil
	}
	name = c.view.InTree(name)
	if resolved, _ := c.view.tree.Resolve(name); !c.view.tree.IsFile(resolved) {
		return nil
	}
	return c.view.Omits(name)
}

// HasSubchart reports whether the packer gives the chart a dependency, even one that is not at hand here.
func (c *Chart) HasSubchart(name string) bool {
	names := []string{name}
	for _, d := range c.Metadata.Dependencies {
		if d.Name == name {
			names = append(names, d.Alias)
		}
	}
	return slices.Contains(c.Unfetched, name) ||
		slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return slices.Contains(names, sub.Name()) })
}
