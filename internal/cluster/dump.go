package cluster

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Dump is a cluster as far as the output of `kubectl get` shows it.
type Dump struct {
	server  Server
	entries []*dumped
	byID    map[objectID]*dumped
}

type objectID struct {
	kind            schema.GroupKind
	namespace, name string
}

// dumped is a record, or else any other object.
type dumped struct {
	objectID
	record Record
	object *unstructured.Unstructured
	file   string
	line   int
}

func (d Driver) kind() schema.GroupKind {
	switch d {
	case Secrets:
		return schema.GroupKind{Kind: "Secret"}
	case ConfigMaps:
		return schema.GroupKind{Kind: "ConfigMap"}
	}
	return schema.GroupKind{}
}

// Reads implements Source.
func (d *Dump) Reads(store Store) bool { return store.Driver.InCluster() }

// Server implements Source.
func (d *Dump) Server(context.Context) (Server, error) {
	return Server{Version: d.server.Version, APIs: slices.Compact(slices.Sorted(slices.Values(d.server.APIs)))}, nil
}

func (d *Dump) each(kind schema.GroupKind, namespace string, visit func(*dumped) error) error {
	for _, e := range d.entries {
		if e.kind == kind && (namespace == "" || e.namespace == namespace) {
			if err := visit(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// Records implements Source.
func (d *Dump) Records(_ context.Context, q Query, each func(Record) error) error {
	selector, err := labels.Parse(q.Selector)
	if err != nil {
		return &RequestError{Verb: "list", Resource: q.Driver.Resource(), Namespace: q.Namespace, Err: err}
	}
	return d.each(q.Driver.kind(), q.Namespace, func(e *dumped) error {
		if e.record.Object == nil || !selector.Matches(labels.Set(e.record.Labels)) {
			return nil
		}
		return each(e.record)
	})
}

// Record implements Source.
func (d *Dump) Record(_ context.Context, store Store, name string) (Record, error) {
	if e := d.byID[objectID{store.Driver.kind(), store.Namespace, name}]; e != nil && e.record.Object != nil {
		return e.record, nil
	}
	return Record{}, notDumped(store.Driver.Resource(), store.Namespace, name)
}

// Objects implements Source.
func (d *Dump) Objects(_ context.Context, kind schema.GroupKind, namespace string, each func(*unstructured.Unstructured) error) error {
	return d.each(kind, namespace, func(e *dumped) error { return each(e.object.DeepCopy()) })
}

// Metadata implements Source.
func (d *Dump) Metadata(_ context.Context, kind schema.GroupKind, namespace, name string) (*Metadata, error) {
	for _, namespace := range []string{namespace, ""} {
		if e := d.byID[objectID{kind, namespace, name}]; e != nil {
			return &Metadata{ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: name, UID: e.object.GetUID(),
				Labels: e.object.GetLabels(), Annotations: e.object.GetAnnotations(),
			}}, nil
		}
	}
	return nil, notDumped(kind.String(), namespace, name)
}

// Position returns where the dump has an object, or "" and 0.
func (d *Dump) Position(object *unstructured.Unstructured) (file string, line int) {
	if e := d.byID[objectID{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}]; e != nil {
		return DumpName(e.file), e.line
	}
	return "", 0
}

func notDumped(resource, namespace, name string) error {
	return &RequestError{Verb: "get", Resource: resource, Namespace: namespace, Name: name,
		Err: apierrors.NewNotFound(schema.GroupResource{Resource: resource}, name)}
}
