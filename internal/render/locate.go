package render

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
)

// source is a chart with its subcharts. It is shared, and never changed.
type source struct {
	chart *chart.Chart
	// origin says where it was found, as the end of a sentence that begins "rendered".
	origin string
	local  bool
	// missing names the dependencies that were not found.
	missing []string
}

func (s *source) equal(other *source) bool { return sameChart(s.chart, other.chart) }

func sameChart(a, b *chart.Chart) bool {
	return a == b || (slices.EqualFunc(a.Raw, b.Raw, func(a, b *chart.File) bool { return a.Name == b.Name && slices.Equal(a.Data, b.Data) }) &&
		slices.EqualFunc(a.Dependencies(), b.Dependencies(), sameChart))
}

// once holds what has been worked out for each key.
type once[K comparable, V any] struct{ results sync.Map }

func (o *once[K, V]) get(key K, work func() (V, error)) (V, error) {
	result, _ := o.results.LoadOrStore(key, sync.OnceValues(work))
	return result.(func() (V, error))()
}

// side is one state of the repository.
type side struct {
	*inventory.Repository
	// prefix leads from the Git root to the tree's root.
	prefix string
	// own are the names of the repository in its fluxds' settings.
	own     []string
	folders *folders
	holders func() map[holder][]*inventory.Object
	charts  once[verify.Chart, *source]
}

// holder names a ConfigMap or a Secret.
type holder struct{ kind, namespace, name string }

func newSide(r, before *inventory.Repository) *side {
	s := &side{Repository: r, prefix: before.Tree.GitPrefix(), folders: newFolders(r.Tree)}
	if r.Tree.Dir() != "" {
		s.prefix = r.Tree.GitPrefix()
	}
	for _, c := range before.Clusters {
		if url := c.Fluxd.Flag("git-url"); url != "" && !strings.ContainsAny(url, "$<{") {
			s.own = append(s.own, repositoryName(url))
		}
	}
	s.holders = sync.OnceValue(func() map[holder][]*inventory.Object {
		all := map[holder][]*inventory.Object{}
		for _, o := range r.Objects {
			if key := (holder{o.ID.Kind, o.Namespace(), o.ID.Name}); key.kind == verify.ConfigMap || key.kind == verify.Secret {
				all[key] = append(all[key], o)
			}
		}
		return all
	})
	return s
}

// repositoryName is the owner and the name, because one server often has several hosts and ports.
func repositoryName(url string) string {
	parts := strings.Split(inventory.RepositoryKey(url), "/")
	return path.Join(parts[max(len(parts)-2, 0):]...)
}

func (s *side) inTree(name string) string {
	if tree.Within(name, s.prefix) {
		return tree.Rel(s.prefix, name)
	}
	return name
}

// isElsewhere reports whether fluxd's settings show that a URL is another repository's.
func (s *side) isElsewhere(url string) bool {
	return url != "" && url != s.Config.GitURL && len(s.own) > 0 && !slices.Contains(s.own, repositoryName(url)) &&
		repositoryName(url) != repositoryName(s.Config.GitURL)
}

var (
	errPackaged = errors.New("its chart is in a Helm repository; pass --charts or --fetch-charts")
	errOtherGit = errors.New("its chart is in another Git repository; pass a checkout as --charts")
)

func (r *Renderer) locate(s *side, c verify.Chart) (*source, error) {
	key := verify.Chart{Kind: c.Kind, URL: c.URL, Name: c.Name, Version: c.Version}
	return s.charts.get(key, func() (*source, error) {
		switch c.Kind {
		case fluxapi.HelmRepository:
			return r.packaged(c.URL, c.Name, c.Version)
		case fluxapi.GitRepository:
			if dir := s.inTree(c.Name); s.folders.holdsChart(dir) && !s.isElsewhere(c.URL) {
				found := &source{origin: "from " + dir, local: true}
				return found, r.loadFolder(found, s.folders, dir)
			}
			if dir := r.shelf.checkout(c.Name); dir != "" {
				found := &source{origin: "from " + dir + " in --charts"}
				return found, r.loadFolder(found, r.shelf.folders, dir)
			}
			return nil, errOtherGit
		case "":
			return nil, errors.New("it has no chart source")
		}
		return nil, fmt.Errorf("its chart is in a %s, which is not read", c.Kind)
	})
}

// packaged finds a chart of a Helm repository.
func (r *Renderer) packaged(url, name, version string) (*source, error) {
	found, err := &source{}, errPackaged
	if r.shelf != nil {
		file := r.shelf.find(name, version)
		found.origin, err = "from "+file+" in --charts", fmt.Errorf("--charts holds no %s %s", name, version)
		if r.shelf.folders.holdsChart(file) {
			return found, r.loadFolder(found, r.shelf.folders, file)
		}
		if file != "" {
			found.chart, err = r.shelf.archive(file)
			return found, err
		}
	}
	if r.fetcher != nil {
		found.origin = "from its Helm repository"
		found.chart, err = r.fetcher.fetch(verify.ArchiveOf(url), name, version)
	}
	return found, err
}

// maxDepth limits the nesting of subcharts, which may form a loop.
const maxDepth = 8

func (r *Renderer) loadFolder(into *source, f *folders, dir string) (err error) {
	into.chart, err = r.withDependencies(into, f, dir, nil)
	return err
}

// withDependencies loads a chart's folder and adds what `helm dependency update` would.
func (r *Renderer) withDependencies(into *source, f *folders, dir string, users []string) (*chart.Chart, error) {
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
			sub, err := r.withDependencies(into, f, path.Join(dir, local), append(slices.Clone(users), dir))
			if err != nil {
				return nil, err
			}
			c.AddDependency(sub)
		} else if sub, err := r.dependency(c, d, f); err == nil {
			c.AddDependency(clone(sub))
		} else {
			into.missing = append(into.missing, "subchart "+d.Name)
		}
	}
	return c, nil
}

// dependency finds a subchart in a Helm repository, at the lock file's version if there is one.
func (r *Renderer) dependency(c *chart.Chart, d *chart.Dependency, from *folders) (*chart.Chart, error) {
	version := d.Version
	if c.Lock != nil {
		if i := slices.IndexFunc(c.Lock.Dependencies, func(l *chart.Dependency) bool { return l != nil && l.Name == d.Name }); i >= 0 {
			version = c.Lock.Dependencies[i].Version
		}
	}
	// A folder of the shelf that needs another is loaded bare, as two may need each other.
	if r.shelf != nil && from == r.shelf.folders {
		if dir := r.shelf.find(d.Name, version); from.holdsChart(dir) {
			return from.load(dir)
		}
	}
	found, err := r.packaged(d.Repository, d.Name, version)
	return found.chart, err
}
