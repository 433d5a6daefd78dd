// Package charts finds, downloads and loads the charts of releases.
//
// A chart comes from the repository's own checkout, from the folder of --charts, or from a Helm repository.
// Library.Download is the only function that uses the network, and Library.Find answers from what it has left.
package charts

import (
	"path"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/tree"
)

// Ref names a chart as a release does.
type Ref struct {
	// Kind is that of the Flux v2 source, or "" if there is none.
	Kind, URL string
	// Name is an entry of a Helm repository, or a path from the root of a Git repository.
	Name, Version string
}

// Chart is a chart with its subcharts. It is shared, and must not be changed.
type Chart struct {
	*chart.Chart
	// Origin says where it was found, as the end of a sentence that begins "rendered".
	Origin string
	// Missing names the dependencies that were not found.
	Missing []string

	// dir is the chart's folder in a Git repository, and checkout is that repository if it is the one being migrated.
	dir      string
	checkout *Checkout
}

// Equal reports whether two charts and their subcharts have the same files.
func (c *Chart) Equal(other *Chart) bool { return sameChart(c.Chart, other.Chart) }

func sameChart(a, b *chart.Chart) bool {
	sameFile := func(a, b *chart.File) bool { return a.Name == b.Name && slices.Equal(a.Data, b.Data) }
	return a == b || (slices.EqualFunc(a.Raw, b.Raw, sameFile) && slices.EqualFunc(a.Dependencies(), b.Dependencies(), sameChart))
}

// File returns a values file. Its path counts from the root of the Git repository, or of a packaged chart.
func (c *Chart) File(name string) (text string, found bool) {
	if c.checkout != nil {
		raw, err := c.checkout.folders.read(c.checkout.inTree(name))
		return string(raw), err == nil
	}
	for _, f := range c.Raw {
		if path.Join(c.dir, f.Name) == name {
			return string(f.Data), true
		}
	}
	return "", false
}

// Checkout is one state of the repository that is being migrated. It keeps the charts that were found for it.
type Checkout struct {
	folders *folders
	prefix  string
	isOwn   func(url string) bool
	found   once[Ref, *Chart]
}

// NewCheckout reads charts from a tree. prefix leads from the Git root to the tree's root, and isOwn reports whether a
// Git URL may be that of the tree's repository.
func NewCheckout(t *tree.Tree, prefix string, isOwn func(url string) bool) *Checkout {
	return &Checkout{folders: newFolders(t), prefix: prefix, isOwn: isOwn}
}

func (c *Checkout) inTree(name string) string {
	if tree.Within(name, c.prefix) {
		return tree.Rel(c.prefix, name)
	}
	return name
}

// Library holds the charts from outside the checkout. The zero value is empty. Its methods may be called concurrently.
type Library struct {
	// directory and downloads are nil unless the user asked for them.
	directory *directory
	downloads *downloads
}

// Open lists the charts in dir, and creates the folder cache for downloads. With no cache, nothing is ever downloaded.
func Open(dir, cache string) (l *Library, err error) {
	l = &Library{}
	if dir != "" {
		l.directory, err = openDirectory(dir)
	}
	if cache != "" && err == nil {
		l.downloads, err = newDownloads(cache)
	}
	return l, err
}

// Download fetches what Find will need for some charts, with their dependencies. Find reports each failure.
func (l *Library) Download(in *Checkout, refs ...Ref) {
	if l.downloads == nil {
		return
	}
	var asked once[Ref, *Chart]
	parallel.Map(refs, func(ref Ref) error {
		_, err := asked.get(ref, func() (*Chart, error) { return search{l, l.downloads.fetch}.find(in, ref) })
		return err
	})
}

// Find returns a chart, without using the network.
func (l *Library) Find(in *Checkout, ref Ref) (*Chart, error) {
	return in.found.get(ref, func() (*Chart, error) { return search{l, l.downloads.fetched}.find(in, ref) })
}

// once holds what has been worked out for each key.
type once[K comparable, V any] struct{ results sync.Map }

func (o *once[K, V]) get(key K, work func() (V, error)) (V, error) {
	result, _ := o.results.LoadOrStore(key, sync.OnceValues(work))
	return result.(func() (V, error))()
}

func (o *once[K, V]) has(key K) bool {
	_, ok := o.results.Load(key)
	return ok
}
