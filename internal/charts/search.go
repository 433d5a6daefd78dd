package charts

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/tree"
)

// search looks for a chart in each place where its kind of source can be had.
type search struct {
	*Library
	// remote returns a chart of a Helm repository. It is called only if the library has downloads.
	remote func(download) (*chart.Chart, error)
}

func (s search) find(in *Checkout, ref Ref) (*Chart, error) {
	switch ref.Kind {
	case fluxapi.HelmRepository:
		return s.packaged(download{ref.URL, ref.Name, ref.Version, ref.Packer.Ranges(ref.Version)})
	case fluxapi.GitRepository:
		return s.inGit(in, ref)
	case "":
		return nil, errors.New("it has no chart source")
	}
	return nil, fmt.Errorf("its chart is in a %s, which is not read", ref.Kind)
}

func (s search) inGit(in *Checkout, ref Ref) (*Chart, error) {
	// A path that does not start with the way from the Git root is taken to count from the tree's root.
	prefix := "."
	if tree.Within(ref.Name, in.prefix) {
		prefix = in.prefix
	}
	found := &Chart{}
	dir := tree.Rel(prefix, ref.Name)
	if config.IsArchive(ref.Name) && !in.folders.holdsChart(dir) {
		return s.archiveInGit(in, ref, dir, prefix)
	}
	// The operator saw no submodule, so a chart in one is rather that of another repository.
	elsewhere := in.folders.tree.IsNested(dir) && s.directory.gitChart(ref.Name) != ""
	if in.folders.holdsChart(dir) && in.isOwn(ref.URL) && !elsewhere {
		found.Origin, found.view = "from "+dir, in.folders.viewOf(".", prefix, ref.Packer)
	} else if dir = s.directory.gitChart(ref.Name); dir != "" {
		found.Origin, found.view = "from "+dir+" in --charts", s.directory.folders.viewOf(dir, ref.Name, ref.Packer)
		// With the whole path at hand, so is the root of the repository.
		if root, ok := strings.CutSuffix("/"+dir, "/"+ref.Name); ok {
			found.view = s.directory.folders.viewOf(cmp.Or(strings.TrimPrefix(root, "/"), "."), ".", ref.Packer)
		}
	} else {
		return nil, errors.New("its chart is in another Git repository; pass a checkout as --charts")
	}
	return found, s.assemble(found, found.view, dir, ref.Packer.Subcharts)
}

// packaged finds a chart of a Helm repository.
func (s search) packaged(wanted download) (*Chart, error) {
	found, err := &Chart{}, errPackaged
	if s.directory != nil {
		file := s.directory.find(wanted.name, wanted.version, wanted.ranges)
		found.Origin, err = "from "+file+" in --charts", fmt.Errorf("--charts holds no %s %s", wanted.name, wanted.version)
		if s.directory.folders.holdsChart(file) {
			return found, s.assemble(found, s.directory.folders.viewOf(file, ".", packing.Packer{}), file, packing.Published)
		}
		if file != "" {
			found.Chart, err = s.directory.archive(file)
			return found, err
		}
	}
	if s.downloads != nil {
		found.Origin, wanted.repository = "from its Helm repository", repourl.Current(wanted.repository)
		found.Chart, err = s.remote(wanted)
	}
	return found, err
}

var errPackaged = errors.New("its chart is in a Helm repository; pass --charts or --fetch-charts")
