package charts

import (
	"errors"
	"fmt"
	"path"

	"fluxmigrate/internal/fluxmodel/packing"
)

// archiveInGit finds a packaged chart that is committed to a Git repository. source-controller adds no subchart to one.
// The name counts from the root of the checkout, and prefix leads there from the Git root.
func (s search) archiveInGit(in *Checkout, ref Ref, name, prefix string) (*Chart, error) {
	if resolved, _ := in.folders.tree.Resolve(name); !in.folders.tree.IsFile(resolved) || !in.isOwn(ref.URL) {
		return s.archiveInDirectory(ref.Name)
	}
	v := in.folders.viewOf(".", prefix, ref.Packer)
	if omitted := v.Omits(name); omitted != nil {
		return nil, v.lacks("the chart "+ref.Name, *omitted)
	}
	raw, err := v.read(name)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", name, err)
	}
	found := &Chart{Origin: "from " + name, view: v, files: []gitFile{{name, v.InTree("."), packing.Rendering}}}
	found.Chart, err = loadArchive(name, raw)
	if err != nil && ref.Packer.IsFlux() {
		return nil, &packing.Failure{Cause: err.Error(), Remedy: "Commit the archive as it was packed, and not through Git LFS."}
	}
	return found, err
}

// archiveInDirectory finds such an archive of another repository, in a checkout that is given as --charts.
func (s search) archiveInDirectory(name string) (found *Chart, err error) {
	if s.directory != nil {
		for _, file := range []string{name, path.Base(name)} {
			if s.directory.folders.tree.IsFile(file) {
				found = &Chart{Origin: "from " + file + " in --charts"}
				found.Chart, err = s.directory.archive(file)
				return found, err
			}
		}
	}
	return nil, errors.New("its chart is an archive in Git that this checkout lacks; pass a checkout that has it as --charts")
}
