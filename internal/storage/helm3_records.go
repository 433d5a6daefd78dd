package storage

import (
	"bytes"
	"context"
	"reflect"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tiller"
	"fluxmigrate/report"
)

var (
	ruleHelm3Exists = rules.Declare(rules.Rule{
		ID: "helm3-release-exists", Severity: report.Blocker,
		Title: "Helm v3 has another release of that name",
		Why:   "Its records did not come from this history, and converting would overwrite them.",
		Remedy: "Compare `helm history` under both Helms. If Helm v3's release is the right one, leave it. If not, delete " +
			"its records with kubectl and run again; `helm uninstall` would delete the live objects.",
	})
	ruleDiverged = rules.Declare(rules.Rule{
		ID: "helm-histories-diverged", Severity: report.Blocker,
		Title: "Both Helms have changed the release since it was converted",
		Why:   "Each has a revision that the other lacks, and whichever runs next undoes the other's work.",
		Remedy: "Stop whatever still calls Tiller. Keep Helm v3's history and upgrade from it, or delete Helm v3's " +
			"records with kubectl and convert again.",
	})
	ruleRefused = rules.Declare(rules.Rule{
		ID: "storage-access-refused", Severity: report.Blocker,
		Title:  "The server refuses a request that the release needs",
		Why:    "A permission or the namespace is missing, or a quota or an admission policy stands in the way.",
		Remedy: "Remove the cause that the message names, and run the command again. It goes on where it stopped.",
	})
)

// memo computes each key's value once, also when goroutines ask at the same time.
type memo[K comparable, V any] struct{ entries sync.Map }

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	once, _ := m.entries.LoadOrStore(key, sync.OnceValues(compute))
	return once.(func() (V, error))()
}

// helm3Storage reads Helm v3's records. It lists each namespace once, and so does not see what is written after that.
type helm3Storage struct {
	src     cluster.Source
	driver  cluster.Driver
	indexes memo[string, map[string]*helmIndex]
}

type helmIndex struct {
	*cluster.History
	// modified is true if Helm v3 has updated a record. Ours never have its label modifiedAt.
	modified bool
}

func (d *helm3Storage) index(ctx context.Context, namespace string) (map[string]*helmIndex, error) {
	return d.indexes.get(namespace, func() (map[string]*helmIndex, error) {
		byName := map[string]*helmIndex{}
		_, err := cluster.Index(ctx, d.src, cluster.Store{Namespace: namespace, Driver: d.driver}, cluster.OwnedByHelm,
			func(h *cluster.History, r cluster.Record) {
				if byName[h.Name] == nil {
					byName[h.Name] = &helmIndex{History: h}
				}
				byName[h.Name].modified = byName[h.Name].modified || r.Labels["modifiedAt"] != ""
			})
		return byName, err
	})
}

// copies is what Helm v3 has of a history.
type copies struct {
	// stored has Helm v3's records by version, and verified the versions that match Tiller's.
	stored   map[int]*revision
	verified map[int]bool
	// continued is true if Helm v3 has changed the release, whose records are then no longer ours to write.
	continued bool
}

// compare reads Helm v3's release of the same name, and blocks the job unless that is absent or came from h.
func (d *helm3Storage) compare(ctx context.Context, j *job, h *history) (copies, error) {
	c := copies{stored: map[int]*revision{}, verified: map[int]bool{}}
	byName, err := d.index(ctx, j.Namespace)
	index := byName[j.Name]
	if err != nil || index == nil {
		return c, err
	}
	for _, e := range index.Entries {
		record, err := d.src.Record(ctx, index.Store, e.Key)
		if err != nil {
			return c, err
		}
		rel, err := tiller.DecodeV3(record.Payload)
		if err != nil {
			j.raise(ruleHelm3Exists, "%s/%s exists, and %v", index.Store, e.Key, err)
			return c, nil
		}
		c.stored[e.Version] = &revision{version: e.Version, record: record, release: rel}
	}
	var different []int
	for _, r := range h.revisions {
		if stored := c.stored[r.version]; stored != nil && r.err == nil {
			if sameRevision(r.release, stored.release) {
				c.verified[r.version] = true
			} else {
				different = append(different, r.version)
			}
		}
	}
	// Helm hands the time of the first install on to every revision, so it tells the same install after pruning too.
	newest, installed := c.stored[index.Latest().Version], h.latest.release.Info.FirstDeployed
	sameInstall := len(c.verified) > 0 || (!installed.IsZero() && installed.Equal(newest.release.Info.FirstDeployed))
	c.continued = index.modified || newest.version > h.latest.version
	switch {
	case !sameInstall:
		j.raise(ruleHelm3Exists, "%s has a release of this name at revision %d, which was installed separately",
			index.Store, newest.version)
	case len(different) > 0:
		j.raise(ruleDiverged, "Tiller and Helm v3 have different contents for revision %s", spans(different))
	case c.continued && newest.version < h.latest.version:
		j.raise(ruleDiverged, "Helm v3 has changed the release at revision %d, and Tiller is at %d", newest.version, h.latest.version)
	}
	return c, nil
}

// sameRevision compares what never changes in a revision. It leaves out the status and the hooks' runs, which either
// Helm updates, and what helm-2to3 or --map-apis would have written differently.
func sameRevision(a, b *release.Release) bool {
	return a.Name == b.Name && a.Namespace == b.Namespace && a.Version == b.Version &&
		a.Info.FirstDeployed.Equal(b.Info.FirstDeployed) && a.Info.LastDeployed.Equal(b.Info.LastDeployed) &&
		a.Chart.Metadata.Name == b.Chart.Metadata.Name && a.Chart.Metadata.Version == b.Chart.Metadata.Version &&
		sameValues(a.Config, b.Config) && sameValues(a.Chart.Values, b.Chart.Values) &&
		slices.EqualFunc(a.Chart.Templates, b.Chart.Templates, sameFile) && slices.EqualFunc(a.Chart.Files, b.Chart.Files, sameFile) &&
		sameManifest(a.Manifest, b.Manifest) && sameHooks(a.Hooks, b.Hooks)
}

func sameValues(a, b map[string]any) bool { return len(a)+len(b) == 0 || reflect.DeepEqual(a, b) }

func sameFile(a, b *chart.File) bool {
	return a != nil && b != nil && a.Name == b.Name && bytes.Equal(a.Data, b.Data)
}

func sameManifest(a, b string) bool { return a == b || newestAPIs(a) == newestAPIs(b) }

func newestAPIs(manifest string) string {
	mapped, _ := hazard.MapAPIs(manifest, hazard.Newest)
	return mapped
}

// sameHooks ignores their order, which Helm v3 changes when it runs them, and those that --map-apis takes out.
func sameHooks(a, b []*release.Hook) bool {
	manifests := func(hooks []*release.Hook, view func(string) string) []string {
		var all []string
		for _, hook := range hooks {
			if hook != nil && view(hook.Manifest) != "" {
				all = append(all, view(hook.Manifest))
			}
		}
		slices.Sort(all)
		return all
	}
	plain := func(manifest string) string { return manifest }
	return slices.Equal(manifests(a, plain), manifests(b, plain)) || slices.Equal(manifests(a, newestAPIs), manifests(b, newestAPIs))
}
