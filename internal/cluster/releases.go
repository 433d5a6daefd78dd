package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/types"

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
	rel := Release{Name: h.Name, Store: h.Store, Status: h.Latest().Status}
	for _, e := range h.Entries {
		rel.Revisions = append(rel.Revisions, e.Version)
	}
	current := h.Latest()
	if deployed, ok := h.Deployed(); ok {
		current, rel.Deployed = deployed, deployed.Version
	}
	record, err := src.Record(ctx, h.Store, current.Key)
	if err != nil {
		rel.Unreadable = err.Error()
		return rel, err
	}
	decode := tiller.Decode
	if record.Labels["owner"] == "helm" {
		decode, rel.Namespace = tiller.DecodeV3, h.Store.Namespace
	}
	if decoded, err := decode(record.Payload); err != nil {
		rel.Unreadable = fmt.Sprintf("%s/%s is corrupt: %v", h.Store, current.Key, err)
	} else {
		m := decoded.Chart.Metadata
		rel.Namespace, rel.Values = decoded.Namespace, decoded.Config
		rel.Chart, rel.ChartVersion, rel.AppVersion = m.Name, m.Version, m.AppVersion
	}
	return rel, nil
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
	all, errs := make([]Release, len(index)), make([]error, len(index))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, h := range index {
		group.Go(func() error {
			all[i], errs[i] = Summarize(ctx, r.src, h)
			if Refused(errs[i]) {
				return nil
			}
			return errs[i]
		})
	}
	r.note(topic, group.Wait())
	for i, rel := range all {
		r.note(topic, errs[i])
		if errs[i] == nil && rel.Unreadable != "" {
			r.Gaps = append(r.Gaps, Gap{Topic: topic, Reason: rel.Unreadable})
		}
	}
	return all
}
