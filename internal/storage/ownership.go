package storage

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fluxmigrate/internal/cluster"
)

// marks is what Helm reads from a live object's metadata.
type marks struct {
	exists, managed, keep bool
	// release and namespace name the owner.
	release, namespace string
}

func marksOf(meta *metav1.PartialObjectMetadata) marks {
	return marks{
		exists: true, managed: meta.Labels[managedBy] == "Helm", keep: meta.Annotations["helm.sh/resource-policy"] == "keep",
		release: meta.Annotations[releaseName], namespace: meta.Annotations[releaseNamespace],
	}
}

// listAfter is how many objects of one kind and namespace are fetched singly, before one list is the cheaper way.
const listAfter = 10

// markReader's keys have no name: each is a kind in a namespace.
type markReader struct {
	src   cluster.Source
	asked memo[liveObject, *atomic.Int64]
	lists memo[liveObject, map[string]marks]
}

func (m *markReader) read(ctx context.Context, o liveObject) (marks, error) {
	key := liveObject{kind: o.kind, namespace: o.namespace}
	asked, _ := m.asked.get(key, func() (*atomic.Int64, error) { return new(atomic.Int64), nil })
	if live, ok := m.src.(*cluster.Live); ok && asked.Add(1) > listAfter {
		all, err := m.lists.get(key, func() (map[string]marks, error) {
			all := map[string]marks{}
			return all, live.ListMetadata(ctx, o.kind, o.namespace, func(meta *metav1.PartialObjectMetadata) error {
				all[meta.Name] = marksOf(meta)
				return nil
			})
		})
		// Someone who may not list may still get.
		if !cluster.Refused(err) {
			return all[o.name], err
		}
	}
	meta, err := m.src.Metadata(ctx, o.kind, o.namespace, o.name)
	if apierrors.IsNotFound(err) {
		return marks{}, nil
	}
	if err != nil {
		return marks{}, err
	}
	return marksOf(meta), nil
}
