package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/types"

	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/tiller"
)

// Release sums up one release of either Helm.
type Release struct {
	Name string
	// Namespace is where its objects are. It is empty for a Helm v2 release whose record could not be read.
	Namespace string
	Store     Store
	// Revisions are the stored ones, in order.
	Revisions []int
	// Status is the newest revision's, in Helm v3's words.
	Status release.Status
	// Deployed is the newest deployed revision, or 0.
	Deployed int
	// The chart and Values are those of the deployed revision, or else of the newest.
	Chart, ChartVersion, AppVersion string
	// Values are the ones that the user supplied. They may be secret: never print them.
	Values map[string]any
	// Record is the one that the chart is from. It takes the place of Values under Options.KeepRecords.
	Record *Record
	// Outdated are the objects in the manifest of a Helm v3 release whose API some Kubernetes has removed.
	Outdated []hazard.Object
	// Unreadable says why the chart and values are missing, or is empty.
	Unreadable string
}

// Collision is a name that several Tillers use in one namespace, where Helm v3 can hold it only once.
type Collision struct {
	Namespace, Name string
	Stores          []Store
}

// Collisions finds them among Helm v2 releases.
func Collisions(releases []Release) []Collision {
	stores := map[types.NamespacedName][]Store{}
	for _, rel := range releases {
		key := types.NamespacedName{Namespace: rel.Namespace, Name: rel.Name}
		stores[key] = append(stores[key], rel.Store)
	}
	var all []Collision
	for key, held := range stores {
		if key.Namespace != "" && len(held) > 1 {
			all = append(all, Collision{key.Namespace, key.Name, held})
		}
	}
	slices.SortFunc(all, func(a, b Collision) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// Summarize fetches one record of a release. One that does not decode is no error: see Release.Unreadable.
func Summarize(ctx context.Context, src Source, h *History) (Release, error) {
	record, err := src.Record(ctx, h.Store, h.current().Key)
	if err != nil {
		rel := outline(h)
		rel.Unreadable = err.Error()
		return rel, err
	}
	return summarize(h, record), nil
}

// current is the deployed entry, or else the newest.
func (h *History) current() Entry {
	if deployed, ok := h.Deployed(); ok {
		return deployed
	}
	return h.Latest()
}

// outline has what the index says of a release.
func outline(h *History) Release {
	deployed, _ := h.Deployed()
	rel := Release{Name: h.Name, Store: h.Store, Status: h.Latest().Status, Deployed: deployed.Version}
	for _, e := range h.Entries {
		rel.Revisions = append(rel.Revisions, e.Version)
	}
	return rel
}

// summarize takes the record of the history's current entry.
func summarize(h *History, record Record) Release {
	rel := outline(h)
	record.Object, record.ManagedFields = nil, nil
	rel.Record = &record
	decode := tiller.Decode
	if record.Labels["owner"] == "helm" {
		decode, rel.Namespace = tiller.DecodeV3, h.Store.Namespace
	}
	if decoded, err := decode(record.Payload); err != nil {
		rel.Unreadable = fmt.Sprintf("%s/%s is corrupt: %v", h.Store, record.Name, err)
	} else {
		m := decoded.Chart.Metadata
		rel.Namespace, rel.Values = decoded.Namespace, decoded.Config
		rel.Chart, rel.ChartVersion, rel.AppVersion = m.Name, m.Version, m.AppVersion
		if record.Labels["owner"] == "helm" {
			rel.Outdated = hazard.Outdated(decoded.Manifest)
		}
	}
	return rel
}

func (r *reader) releases(ctx context.Context, topic Topic, selector string) []Release {
	var index []*History
	for _, driver := range TillerDrivers {
		r.everywhere(topic, func(namespace string) error {
			found, err := Index(ctx, r.src, Store{namespace, driver}, selector, nil)
			index = append(index, found...)
			return err
		})
	}
	if topic == TopicV2 {
		index = slices.DeleteFunc(index, func(h *History) bool { return r.LeftOver(h.Store) })
	}
	slices.SortStableFunc(index, func(a, b *History) int { return a.Store.compare(b.Store) })
	all, errs := r.summarizeAll(ctx, topic, index)
	for i, rel := range all {
		r.note(topic, errs[i])
		if errs[i] == nil && rel.Unreadable != "" {
			r.Gaps = append(r.Gaps, Gap{Topic: topic, Reason: rel.Unreadable})
		}
	}
	return all
}

// listFrom is how many releases a driver must hold, for a list of their records to be cheaper than a request for each.
const listFrom = 20

var deployedRecords = map[Topic]string{TopicV2: OwnedByTiller + ",STATUS=DEPLOYED", TopicV3: OwnedByHelm + ",status=deployed"}

// summarizeAll lists the deployed records where there are many, and fetches the other records singly. It returns a
// summary and an error for each history.
func (r *reader) summarizeAll(ctx context.Context, topic Topic, index []*History) ([]Release, []error) {
	type recordID struct {
		store Store
		key   string
	}
	unread, held := map[recordID]int{}, map[Driver]int{}
	for i, h := range index {
		unread[recordID{h.Store, h.current().Key}] = i
		held[h.Store.Driver]++
	}
	all, errs := make([]Release, len(index)), make([]error, len(index))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, driver := range TillerDrivers {
		if held[driver] < listFrom {
			continue
		}
		// Whatever a failed list leaves unread is fetched singly, and that names the failure.
		_ = r.src.Records(ctx, Query{Store: Store{Driver: driver}, Selector: deployedRecords[topic]}, func(record Record) error {
			id := recordID{record.Store(), record.Name}
			if i, wanted := unread[id]; wanted {
				delete(unread, id)
				group.Go(func() error {
					all[i] = r.trim(summarize(index[i], record))
					return nil
				})
			}
			return nil
		})
	}
	for _, i := range unread {
		group.Go(func() error {
			rel, err := Summarize(ctx, r.src, index[i])
			all[i], errs[i] = r.trim(rel), err
			if Refused(err) {
				return nil
			}
			return err
		})
	}
	r.note(topic, group.Wait())
	return all, errs
}

// trim keeps either the record or its values, as either may be large.
func (r *reader) trim(rel Release) Release {
	if r.keepRecords {
		rel.Values = nil
	} else {
		rel.Record = nil
	}
	return rel
}
