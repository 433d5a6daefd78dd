package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// Object implements Source.
func (l *Live) Object(ctx context.Context, kind schema.GroupKind, namespace, name string) (object *unstructured.Unstructured, err error) {
	err = l.Request(ctx, "get", kind.WithVersion(""), namespace, name, func(client dynamic.ResourceInterface) (err error) {
		object, err = client.Get(ctx, name, metav1.GetOptions{})
		return err
	})
	return object, err
}

// Object implements Source.
func (d *Dump) Object(_ context.Context, kind schema.GroupKind, namespace, name string) (*unstructured.Unstructured, error) {
	if e := d.byID[objectID{kind, namespace, name}]; e != nil && e.object != nil {
		return e.object.DeepCopy(), nil
	}
	return nil, notDumped(kind.String(), namespace, name)
}
