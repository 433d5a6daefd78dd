// Package storage converts Tiller's records to Helm v3's, deletes them afterwards, and puts them back.
//
// Each function that changes a cluster first observes it, so running it again is how to resume. It returns its Result
// also with an error, unless it could not begin; Result.Partial then says whether the cluster may have changed.
package storage

import (
	"cmp"

	"fluxmigrate/internal/cluster"
)

// DefaultConcurrency is how many releases are worked on at once, unless the options say otherwise.
const DefaultConcurrency = 8

// Selection chooses Helm v2 releases. The zero value is all of them.
type Selection struct {
	// Names are release names. One that no Tiller has is an error.
	Names []string
	// Namespace is the releases' own.
	Namespace string
	// Tiller narrows the search to a namespace, a driver, or both.
	Tiller cluster.Store
	// Label is a selector. It chooses whole releases: those with a record that matches.
	Label string
}

// Settings are what converting and cleaning up have in common.
type Settings struct {
	Selection
	// Driver is where Helm v3 keeps its records. The default is Secrets, the only place where Flux looks.
	Driver      cluster.Driver
	Concurrency int
	// Progress, if not nil, is called after each release, never by two goroutines at once.
	Progress func(done, total int)

	// otherNames are those among Names that Tiller need not know.
	otherNames []string
}

func (s Settings) driver() cluster.Driver { return cmp.Or(s.Driver, cluster.Secrets) }
func (s Settings) concurrency() int       { return cmp.Or(s.Concurrency, DefaultConcurrency) }

// Options say how to convert.
type Options struct {
	Settings
	// MaxRevisions keeps only so many revisions; 0 keeps all. The deployed and the newest one are always kept.
	MaxRevisions int
	// SkipUnreadable leaves out old revisions that are corrupt or too large, which would otherwise block the release.
	SkipUnreadable bool
	// MapAPIs replaces removed APIs in the stored manifests.
	MapAPIs bool
	// MapHelm3 does the same in the records that Helm v3 has made itself. Convert first writes those to the new file Backup.
	MapHelm3 bool
	Backup   string
	// Adopt gives the live objects Helm v3's ownership metadata.
	Adopt bool
	// RecordsOnly leaves the live objects unread, and gives no warning about the first upgrade.
	RecordsOnly bool
	// Minor is the x of the Kubernetes 1.x for which APIs are checked. 0 is the server's, or else the newest.
	Minor int
}
