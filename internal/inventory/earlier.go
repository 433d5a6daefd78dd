package inventory

import (
	"fmt"
	"os"
	"path"
	"path/filepath"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/tree"
)

// OpenMigrated reads a repository that is converted already, and the earlier state that a function loads for its
// root. The arguments are those of Open. Clusters and Flux v1's settings come from the earlier state.
func OpenMigrated(
	root string, paths []string, flags config.Config, earlier func(root string) (*tree.Tree, error),
) (before, after *Repository, err error) {
	now, selected, err := LoadTree(root, paths)
	if err != nil {
		return nil, nil, err
	}
	if now, err = revision.Complete(now); err != nil {
		return nil, nil, err
	}
	then, err := earlier(now.Dir())
	if err != nil {
		return nil, nil, err
	}
	return openBoth(then, now, selected, flags)
}

// OpenBeside is OpenMigrated with the earlier state in a folder. That is a copy of the repository's root or, where its
// files fit better there, of the one folder that paths names.
func OpenBeside(root string, paths []string, flags config.Config, dir string) (before, after *Repository, err error) {
	dir, err = realPath(dir)
	if err != nil {
		return nil, nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, nil, fmt.Errorf("%s is not a folder; give a copy of the repository from before the migration", dir)
	}
	then, err := tree.Load(dir)
	if err != nil {
		return nil, nil, err
	}
	now, selected, err := LoadTree(root, paths)
	if err != nil {
		return nil, nil, err
	}
	if root == "" && len(selected) == 1 && selected[0] != "." && now.IsDir(selected[0]) {
		_, nested := relative(now.Dir(), dir)
		atRoot, atPath := overlap(then, now, "."), overlap(then, now, selected[0])
		if atPath > atRoot || (atPath == atRoot && nested) {
			if now, selected, err = LoadTree(filepath.Join(now.Dir(), selected[0]), nil); err != nil {
				return nil, nil, err
			}
		}
	}
	switch rel, nested := relative(now.Dir(), dir); {
	case rel == ".":
		return nil, nil, fmt.Errorf("%s is the repository itself; give a copy from before the migration", dir)
	case nested:
		var copies []tree.Change
		for _, name := range then.Files() {
			copies = append(copies, tree.Change{Path: path.Join(rel, name)})
		}
		now = now.With(copies)
	}
	return openBoth(then, now, selected, flags)
}

func relative(root, dir string) (rel string, inside bool) {
	rel, err := filepath.Rel(root, dir)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}

// overlap counts the files of one tree that another has below a folder.
func overlap(then, now *tree.Tree, dir string) (count int) {
	for _, name := range then.Files() {
		if now.IsFile(path.Join(dir, name)) {
			count++
		}
	}
	return count
}

// openBoth takes options from the flags, then from the later .migrate.yaml, then from the earlier one.
func openBoth(then, now *tree.Tree, selected []string, c config.Config) (before, after *Repository, err error) {
	for _, t := range []*tree.Tree{now, then} {
		var saved config.Config
		if f := t.Parse(config.FileName); f != nil {
			if saved, err = config.Parse(f); err != nil {
				return nil, nil, err
			}
		}
		if c, err = c.Over(saved); err != nil {
			return nil, nil, err
		}
	}
	if before, err = New(then, c, selected); err != nil {
		return nil, nil, err
	}
	return before, before.Later(now), nil
}
