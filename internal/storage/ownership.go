package storage

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fluxmigrate/internal/cluster"
)

// ownership is what Helm reads from a live object's metadata.
type ownership struct {
	exists, managed, keep bool
	// release and namespace name the owner.
	release, namespace string
}

func ownershipOf(meta *metav1.PartialObjectMetadata) ownership {
	return ownership{
		exists: true, managed: meta.Labels[managedBy] == "Helm", keep: meta.Annotations["helm.sh/resource-policy"] == "keep",
		release: meta.Annotations[releaseName], namespace: meta.Annotations[releaseNamespace],
	}
}

// listAfter is how many objects of one kind and namespace are fetched singly, before one list is the cheaper way.
const listAfter = 10

// ownershipReader's keys have no name: each is a kind in a namespace.
type ownershipReader struct {
	src   cluster.Source
	asked memo[liveObject, *atomic.Int64]
	lists memo[liveObject, map[string]ownership]
}

func (m *ownershipReader) read(ctx context.Context, o liveObject) (ownership, error) {
	key := liveObject{kind: o.kind, namespace: o.namespace}
	asked, _ := m.asked.get(key, func() (*atomic.Int64, error) { return new(atomic.Int64), nil })
	if live, ok := m.src.(*cluster.Live); ok && asked.Add(1) > listAfter {
		all, err := m.lists.get(key, func() (map[string]ownership, error) {
			all := map[string]ownership{}
			return all, live.ListMetadata(ctx, o.kind, o.namespace, func(meta *metav1.PartialObjectMetadata) error {
				all[meta.Name] = ownershipOf(meta)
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
		return ownership{}, nil
	}
	if err != nil {
		return ownership{}, err
	}
	return ownershipOf(meta), nil
}
