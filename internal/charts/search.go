package charts

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/tree"
)

// search looks for a chart in each place where its kind of source can be had.
type search struct {
	*Library
	// asks is true if it may use the network.
	asks bool
}

// chart is find, once for each chart. What a search that asks finds is not kept, as only the downloads are wanted of it.
func (s search) chart(in *Checkout, ref Ref) (*Chart, error) {
	if s.asks {
		return s.find(in, ref)
	}
	if s.downloads == nil { // A folder is the same for every revision.
		ref.Revision = ""
	}
	return in.found.get(ref, func() (*Chart, error) { return s.find(in, ref) })
}

func (s search) find(in *Checkout, ref Ref) (*Chart, error) {
	switch ref.Kind {
	case fluxapi.HelmRepository:
		return s.packaged(downloadOf(ref))
	case fluxapi.GitRepository:
		return s.inGit(in, ref)
	case "":
		return nil, errors.New("it has no chart source")
	}
	return nil, fmt.Errorf("its chart is in a %s, which is not read", ref.Kind)
}

// place returns the path of a Git chart in the checkout, and the way from the Git root to where that counts from.
func (in *Checkout) place(ref Ref) (name, prefix string) {
	// A path that does not start with the way from the Git root is taken to count from the tree's root.
	prefix = "."
	if tree.Within(ref.Name, in.prefix) {
		prefix = in.prefix
	}
	return tree.Rel(prefix, ref.Name), prefix
}

// holds reports whether the checkout has a Git chart, as a folder or as an archive.
func (in *Checkout) holds(ref Ref) bool {
	name, _ := in.place(ref)
	resolved, _ := in.folders.tree.Resolve(name)
	return (in.folders.holdsChart(name) || (config.IsArchive(name) && in.folders.tree.IsFile(resolved))) && in.isOwn(ref.URL)
}

// submoduleOf returns the path of the checkout's submodule in which a Git chart is, or "".
func (in *Checkout) submoduleOf(ref Ref) string {
	name, prefix := in.place(ref)
	if !in.isOwn(ref.URL) {
		return ""
	}
	return in.folders.viewOf(".", prefix, ref.Packer).SubmoduleOf(name)
}

func (s search) inGit(in *Checkout, ref Ref) (*Chart, error) {
	if s.downloads != nil && !in.isClone && !in.holds(ref) && s.directory.gitChart(ref.Name) == "" {
		clone, reply := s.downloads.clone(ref, s.asks)
		if clone != nil && clone.holds(ref) {
			return s.inGit(clone, ref)
		}
		if reply.Asked && !config.IsArchive(ref.Name) {
			reason := cmp.Or(reply.Detail, "it has no chart there")
			return nil, fmt.Errorf("its chart was not fetched from its Git repository: %s; pass a checkout as --charts", reason)
		}
	}
	found := &Chart{}
	dir, prefix := in.place(ref)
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
	if in.isClone {
		found.Origin += " in its Git repository"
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
		got := s.downloads.chart(wanted, s.asks)
		found.Chart, err = got.chart, got.err
	}
	return found, err
}

var errPackaged = errors.New("its chart is in a Helm repository; pass --charts or --fetch-charts")
