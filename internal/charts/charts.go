// Package charts finds, downloads and loads the charts of releases.
//
// A chart comes from the repository's own checkout, from the folder of --charts, or from a Helm repository, an OCI
// registry or a Git remote. Library.Download is the only function that uses the network. Library.Find returns a chart,
// and Library.Check says whether Flux v2 can get it, both from what Download has left.
package charts

import (
	"bytes"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/tree"
)

// Ref names a chart as a release does.
type Ref struct {
	// Kind is that of the Flux v2 source, or "" if there is none.
	Kind, URL string
	// Name is an entry of a Helm repository, or a path from the root of a Git repository.
	Name, Version string
	// Revision is a ref or a commit of a Git repository.
	Revision string
	// Insecure is true for a registry that is reached over plain HTTP.
	Insecure bool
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
	// IsSynced may be set. It reports whether fluxd syncs a chart's repository and revision, for which the checkout stands.
	IsSynced func(Ref) bool

	folders *folders
	prefix  string
	isOwn   func(url string) bool
	// isClone is true for another repository, which was downloaded.
	isClone bool
	found   once[Ref, *Chart]
	answers once[Ref, []Answer]
	// unpushed is by branch and path.
	unpushed once[[2]string, bool]
}

// NewCheckout reads charts from a tree. prefix leads from the Git root to the tree's root, and isOwn reports whether a
// Git URL may be that of the tree's repository.
func NewCheckout(t *tree.Tree, prefix string, isOwn func(url string) bool) *Checkout {
	return &Checkout{folders: newFolders(t), prefix: prefix, isOwn: isOwn}
}

// Library holds the charts from outside the checkout. The zero value is empty. Its methods may be called concurrently.
type Library struct {
	// Progress may be set. Download calls it after each distinct chart, one call at a time.
	Progress func(done, total int)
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

// Download fetches what Find and Check will need for some charts, with their dependencies. Those report each failure.
func (l *Library) Download(in *Checkout, refs ...Ref) {
	if l.downloads == nil {
		return
	}
	distinct := map[Ref]bool{}
	for _, ref := range refs {
		distinct[ref] = true
	}
	var all sync.WaitGroup
	var counting sync.Mutex
	done, s := 0, search{l, true}
	for ref := range distinct {
		// Only requests wait for their turn, so that the charts of one silent server hold up no others.
		all.Go(func() {
			_, _ = s.find(in, ref)
			if ref.Packer.IsFlux() {
				s.check(in, ref)
			}
			counting.Lock()
			defer counting.Unlock()
			done++
			if l.Progress != nil {
				l.Progress(done, len(distinct))
			}
		})
	}
	all.Wait()
}

// Find returns a chart, without using the network. The error is a *packing.Failure if source-controller builds none.
func (l *Library) Find(in *Checkout, ref Ref) (*Chart, error) { return search{l, false}.chart(in, ref) }

// Check says whether Flux v2 can get a chart, and then each of its dependencies, without using the network. The ref's
// packer must be a source-controller. The result must not be changed.
func (l *Library) Check(in *Checkout, ref Ref) []Answer {
	answers, _ := in.answers.get(ref, func() ([]Answer, error) { return search{l, false}.check(in, ref), nil })
	return answers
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
