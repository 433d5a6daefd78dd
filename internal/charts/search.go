package charts

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/fluxapi"
)

// search looks for a chart in each place where its kind of source can be had.
type search struct {
	*Library
	// remote returns a chart of a Helm repository. It is called only if the library has downloads.
	remote func(url, name, version string) (*chart.Chart, error)
}

func (s search) find(in *Checkout, ref Ref) (*Chart, error) {
	switch ref.Kind {
	case fluxapi.HelmRepository:
		return s.packaged(ref.URL, ref.Name, ref.Version)
	case fluxapi.GitRepository:
		return s.inGit(in, ref)
	case "":
		return nil, errors.New("it has no chart source")
	}
	return nil, fmt.Errorf("its chart is in a %s, which is not read", ref.Kind)
}

func (s search) inGit(in *Checkout, ref Ref) (*Chart, error) {
	if dir := in.inTree(ref.Name); in.folders.holdsChart(dir) && in.isOwn(ref.URL) {
		found := &Chart{Origin: "from " + dir, checkout: in}
		return found, s.loadFolder(found, in.folders, dir)
	}
	if dir := s.directory.gitChart(ref.Name); dir != "" {
		found := &Chart{Origin: "from " + dir + " in --charts", dir: ref.Name}
		return found, s.loadFolder(found, s.directory.folders, dir)
	}
	return nil, errors.New("its chart is in another Git repository; pass a checkout as --charts")
}

// packaged finds a chart of a Helm repository.
func (s search) packaged(url, name, version string) (*Chart, error) {
	found, err := &Chart{}, errPackaged
	if s.directory != nil {
		file := s.directory.find(name, version)
		found.Origin, err = "from "+file+" in --charts", fmt.Errorf("--charts holds no %s %s", name, version)
		if s.directory.folders.holdsChart(file) {
			return found, s.loadFolder(found, s.directory.folders, file)
		}
		if file != "" {
			found.Chart, err = s.directory.archive(file)
			return found, err
		}
	}
	if s.downloads != nil {
		found.Origin = "from its Helm repository"
		found.Chart, err = s.remote(repourl.Current(url), name, version)
	}
	return found, err
}

var errPackaged = errors.New("its chart is in a Helm repository; pass --charts or --fetch-charts")

// maxDepth limits the nesting of subcharts, which may form a loop.
const maxDepth = 8

func (s search) loadFolder(into *Chart, f *folders, dir string) (err error) {
	into.Chart, err = s.withDependencies(into, f, dir, nil)
	return err
}

// withDependencies loads a chart's folder and adds what `helm dependency update` would.
func (s search) withDependencies(into *Chart, f *folders, dir string, users []string) (*chart.Chart, error) {
	if len(users) == maxDepth || slices.Contains(users, dir) {
		return nil, fmt.Errorf("the dependencies of %s form a loop, or nest deeper than %d", users[0], maxDepth)
	}
	c, err := f.load(dir)
	if err != nil {
		return nil, err
	}
	for _, d := range c.Metadata.Dependencies {
		if slices.ContainsFunc(c.Dependencies(), func(have *chart.Chart) bool { return have.Name() == d.Name }) {
			continue
		}
		if local, ok := strings.CutPrefix(d.Repository, "file://"); ok && f.holdsChart(path.Join(dir, local)) {
			sub, err := s.withDependencies(into, f, path.Join(dir, local), append(slices.Clone(users), dir))
			if err != nil {
				return nil, err
			}
			c.AddDependency(sub)
		} else if sub, err := s.dependency(c, d, f); err == nil {
			c.AddDependency(Clone(sub))
		} else {
			into.Missing = append(into.Missing, "subchart "+d.Name)
		}
	}
	return c, nil
}

// dependency finds a subchart in a Helm repository, at the lock file's version if there is one.
func (s search) dependency(c *chart.Chart, d *chart.Dependency, from *folders) (*chart.Chart, error) {
	version := d.Version
	if c.Lock != nil {
		if i := slices.IndexFunc(c.Lock.Dependencies, func(l *chart.Dependency) bool { return l != nil && l.Name == d.Name }); i >= 0 {
			version = c.Lock.Dependencies[i].Version
		}
	}
	// A folder of --charts that needs another is loaded bare, as two may need each other.
	if s.directory != nil && from == s.directory.folders {
		if dir := s.directory.find(d.Name, version); from.holdsChart(dir) {
			return from.load(dir)
		}
	}
	found, err := s.packaged(d.Repository, d.Name, version)
	return found.Chart, err
}
