package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fluxmigrate/internal/fluxapi"
)

// Facts is what a cluster holds. An empty list means "none" only if no Gap concerns it.
type Facts struct {
	Server Server
	// Controllers also has a Tiller for each store that holds records and has no Deployment.
	Controllers
	// Legacy has the release objects of all three generations.
	Legacy []*unstructured.Unstructured
	// HelmReleases are Flux v2's.
	HelmReleases []*unstructured.Unstructured
	// V2 and V3 are each Helm's releases, ordered by store and name. V2 has none from a store that is LeftOver.
	V2, V3     []Release
	Collisions []Collision
	Gaps       []Gap
}

// Topic is a part of the Facts.
type Topic string

// The topics that a Gap can concern.
const (
	TopicControllers  Topic = "controllers"
	TopicLegacy       Topic = "legacy releases"
	TopicHelmReleases Topic = "Flux v2 HelmReleases"
	TopicV2           Topic = "Helm v2 releases"
	TopicV3           Topic = "Helm v3 releases"
)

// Gap is something that could not be read.
type Gap struct {
	Topic Topic
	// Reason is a clause, such as "the permission to list secrets in all namespaces is missing".
	Reason string
	// Permission is such as "list secrets in all namespaces", or empty if the cause is another.
	Permission string
}

// Complete reports whether everything about a topic could be read.
func (f *Facts) Complete(topic Topic) bool {
	return !slices.ContainsFunc(f.Gaps, func(g Gap) bool { return g.Topic == topic })
}

// Options narrow what Read looks at.
type Options struct {
	// Namespaces are tried one by one, with kube-system, where a list over all namespaces is forbidden.
	Namespaces []string
	// KeepRecords is for a caller that needs more of a release than its values, and would read the record again.
	KeepRecords bool
}

// Read gathers the facts. What the server refuses becomes a Gap; a server that does not answer is an error.
func Read(ctx context.Context, src Source, opts Options) (*Facts, error) {
	server, err := src.Server(ctx)
	if err != nil {
		return nil, err
	}
	r := &reader{Facts: &Facts{Server: server}, src: src, fallback: append([]string{"kube-system"}, opts.Namespaces...)}
	r.keepRecords = opts.KeepRecords
	r.everywhere(TopicControllers, func(namespace string) error {
		found, err := FindControllers(ctx, src, namespace)
		r.Fluxd, r.Operators = append(r.Fluxd, found.Fluxd...), append(r.Operators, found.Operators...)
		r.Tillers = append(r.Tillers, found.Tillers...)
		if found.Flux != nil {
			r.Flux = found.Flux
		}
		return err
	})
	for _, t := range r.Tillers {
		r.fallback = append(r.fallback, t.Store.Namespace)
		if t.Unreadable {
			r.Gaps = append(r.Gaps, Gap{Topic: TopicV2, Reason: t.WhyUnreadable()})
		}
	}
	for _, kind := range LegacyKinds {
		r.objects(ctx, TopicLegacy, kind, &r.Legacy)
	}
	for _, legacy := range r.Legacy {
		r.fallback = append(r.fallback, UseOf(legacy, nil).Namespace)
	}
	r.objects(ctx, TopicHelmReleases, schema.GroupKind{Group: fluxapi.HelmGroup, Kind: fluxapi.HelmRelease}, &r.HelmReleases)
	r.V2 = r.releases(ctx, TopicV2, OwnedByTiller)
	r.V3 = r.releases(ctx, TopicV3, OwnedByHelm)
	if r.err != nil {
		return nil, r.err
	}
	for _, rel := range r.V2 {
		if !slices.ContainsFunc(r.Tillers, func(t Tiller) bool { return t.Store == rel.Store }) {
			r.Tillers = append(r.Tillers, Tiller{Store: rel.Store})
		}
	}
	r.Collisions = Collisions(r.V2)
	return r.Facts, nil
}

// WhyUnreadable says why the records of a Tiller that is Unreadable cannot be had.
func (t Tiller) WhyUnreadable() string {
	why := "which is not supported"
	if t.Store.Driver == SQL {
		why = "and its database is not connected"
	}
	return fmt.Sprintf("Tiller %s/%s runs with --storage=%s, %s", t.Deployment.GetNamespace(), t.Deployment.GetName(), t.Store.Driver, why)
}

// reader stops at the first error that is not a refusal, and keeps it.
type reader struct {
	*Facts
	src         Source
	fallback    []string
	keepRecords bool
	err         error
}

func (r *reader) note(topic Topic, err error) {
	var request *RequestError
	switch {
	case err == nil:
	case errors.As(err, &request) && Refused(err):
		if gap := (Gap{topic, err.Error(), request.Permission()}); !slices.Contains(r.Gaps, gap) {
			r.Gaps = append(r.Gaps, gap)
		}
	case r.err == nil:
		r.err = err
	}
}

func (r *reader) everywhere(topic Topic, read func(namespace string) error) {
	if r.err != nil {
		return
	}
	err := read("")
	r.note(topic, err)
	if !apierrors.IsForbidden(err) {
		return
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(r.fallback))) {
		// The gap for all namespaces is there already, and covers this one.
		if err := read(namespace); !apierrors.IsForbidden(err) {
			r.note(topic, err)
		}
	}
}

func (r *reader) objects(ctx context.Context, topic Topic, kind schema.GroupKind, into *[]*unstructured.Unstructured) {
	r.everywhere(topic, func(namespace string) error {
		return r.src.Objects(ctx, kind, namespace, func(u *unstructured.Unstructured) error {
			*into = append(*into, u)
			return nil
		})
	})
}
