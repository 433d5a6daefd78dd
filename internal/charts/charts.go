// Package charts finds, downloads and loads the charts of releases.
//
// A chart comes from the repository's own checkout, from the folder of --charts, or from a Helm repository.
// Library.Download is the only function that uses the network, and Library.Find answers from what it has left.
package charts

import (
	"bytes"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/tree"
)

// Ref names a chart as a release does.
type Ref struct {
	// Kind is that of the Flux v2 source, or "" if there is none.
	Kind, URL string
	// Name is an entry of a Helm repository, or a path from the root of a Git repository.
	Name, Version string
	// Packer is who makes the chart of that source.
	Packer packing.Packer
}

// Chart is a chart with its subcharts. It is shared, and must not be changed.
type Chart struct {
	*chart.Chart
	// Origin says where it was found, as the end of a sentence that begins "rendered".
	Origin string
	// Missing names the dependencies and files that were not found.
	Missing []string
	// Unfetched holds the bare names of the dependencies among those.
	Unfetched []string
	// Committed is the chart's folder before any subchart was fetched or deleted. It is nil for an archive.
	Committed *chart.Chart

	// view is nil unless the chart is from Git.
	view *view
	// files are those in the folders of the chart and of its dependencies, whether or not the packer gets them.
	files []gitFile
}

// Equal reports whether two charts and their subcharts have the same files.
func (c *Chart) Equal(other *Chart) bool { return sameChart(c.Chart, other.Chart) }

func sameChart(a, b *chart.Chart) bool {
	return a == b || (slices.EqualFunc(a.Raw, b.Raw, sameFile) && slices.EqualFunc(a.Dependencies(), b.Dependencies(), sameChart))
}

func sameFile(a, b *chart.File) bool { return a.Name == b.Name && bytes.Equal(a.Data, b.Data) }

// File returns a values file. Its path counts from the root of the Git repository, or of a packaged chart.
func (c *Chart) File(name string) (text string, found bool) {
	if c.view != nil {
		raw, err := c.view.read(c.view.InTree(name))
		return string(raw), err == nil && c.Omits(name) == nil
	}
	for _, f := range c.Raw {
		if f.Name == name {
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

// Find returns a chart, without using the network. The error is a *packing.Failure if source-controller builds none.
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
