package kube

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
)

const (
	// fluxFinalizer is the one that each of Flux v2's controllers puts on its objects.
	fluxFinalizer = "finalizers.fluxcd.io"
	// finalizerManager is a field manager that owns nothing else.
	finalizerManager = "migrate"
)

// AddFluxFinalizer changes an object that is yet to be applied. KeepFluxFinalizer has to follow.
func AddFluxFinalizer(o *Object) {
	if !slices.Contains(o.GetFinalizers(), fluxFinalizer) {
		o.SetFinalizers(append(o.GetFinalizers(), fluxFinalizer))
	}
}

// KeepFluxFinalizer gives the finalizer a second field manager. Otherwise the next apply of the object would remove it,
// since Git does not have it.
func (c *Client) KeepFluxFinalizer(ctx context.Context, seen *Object) error {
	o := &Object{}
	o.SetGroupVersionKind(seen.GroupVersionKind())
	o.SetName(seen.GetName())
	o.SetUID(seen.GetUID()) // With it, the server refuses to create an object that has gone.
	AddFluxFinalizer(o)
	return c.write(ctx, "patch", RefOf(seen), versionOf(seen), func(ctx context.Context, objects dynamic.ResourceInterface) error {
		_, err := objects.Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: finalizerManager})
		return err
	})
}

// RemoveFluxFinalizer lets an object go whose controller is down. One that has changed since it was seen stays.
func (c *Client) RemoveFluxFinalizer(ctx context.Context, seen *Object) error {
	others := slices.DeleteFunc(seen.GetFinalizers(), func(name string) bool { return name == fluxFinalizer })
	if len(others) == len(seen.GetFinalizers()) {
		return nil
	}
	err := c.PatchMetadata(ctx, RefOf(seen), Fields{"finalizers": others, "resourceVersion": seen.GetResourceVersion()})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
