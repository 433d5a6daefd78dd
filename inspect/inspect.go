// Package inspect finds what a repository holds: its releases, its overlays, and the clusters that apply them.
// It reads, and never writes.
package inspect

import (
	"io"
	"time"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
)

// Inventory is a snapshot of a repository. List its releases and clusters, or hand it to convert.NewPlan.
type Inventory inventory.Handle

// Options say where the repository is and how Flux v1 was set up. One that is unset is taken from the repository's
// .migrate.yaml, else from the manifests of fluxd and the Helm Operator, else from their defaults.
type Options struct {
	// Root is the repository's folder. Unset, it is the nearest with a .migrate.yaml, else the Git root.
	Root string
	// Exclude holds patterns of files and folders not to read, from the root.
	Exclude []string
	// SyncPaths are those of the one cluster that the repository serves.
	SyncPaths []string
	// GitURL is the repository from which a FluxHelmRelease took its chart.
	GitURL string
	// HelmVersion is "v2" or "v3", for releases that name none.
	HelmVersion string
	// DefaultNamespace is that of objects that name none.
	DefaultNamespace string
	// Interval is how often releases are reconciled.
	Interval time.Duration
}

func (o Options) config() config.Config {
	c := config.Config{
		Exclude: o.Exclude, GitURL: o.GitURL, HelmVersion: o.HelmVersion, DefaultNamespace: o.DefaultNamespace, Interval: o.Interval,
	}
	c.SetSyncPaths(o.SyncPaths)
	return c
}

// Load reads the repository around some files or folders, which select what converts.
func Load(paths []string, opts Options) (*Inventory, error) {
	return wrap(inventory.Open(opts.Root, paths, opts.config()))
}

// Read reads manifests that belong to no repository, such as the output of `kubectl get -o yaml`.
func Read(r io.Reader, opts Options) (*Inventory, error) {
	return wrap(inventory.OpenStream(r, opts.Root, opts.config()))
}

func wrap(r *inventory.Repository, err error) (*Inventory, error) {
	if err != nil {
		return nil, err
	}
	return (*Inventory)(inventory.Wrap(r)), nil
}
