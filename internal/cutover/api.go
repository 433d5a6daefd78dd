// Package cutover hands a running cluster's releases from the Helm Operator to Flux v2, and back.
//
// Every step first observes the cluster and then takes one action, so running a command again is how to resume. The
// journal holds only what cannot be observed later, and is written before the change that it describes.
package cutover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/fluxapi"
)

type object = unstructured.Unstructured

// Ref names an object in any version of its API.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func refOf(o *object) Ref {
	return Ref{o.GroupVersionKind().Group, o.GetKind(), o.GetNamespace(), o.GetName()}
}

func (r Ref) groupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }
func (r Ref) key() string                 { return strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

func (r Ref) String() string {
	if fluxapi.IsLegacyGroup(r.Group) {
		return "legacy " + r.Kind + " " + r.key()
	}
	return r.Kind + " " + r.key()
}

func text(o *object, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

func isTrue(o *object, path ...string) bool {
	value, _, _ := unstructured.NestedBool(o.Object, path...)
	return value
}

func decode(o *object, into any) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, into)
}

// applyManager is kustomize-controller's own. A field that another manager had applied would outlive its removal from Git.
const applyManager = "kustomize-controller"

// api makes the requests.
type api struct {
	*cluster.Live
	dynamic dynamic.Interface
	// beforeWrite may refuse a change.
	beforeWrite func(context.Context) error
	// changed is true once a change may have reached the server.
	changed bool
}

func newAPI(live *cluster.Live) (*api, error) {
	client, err := dynamic.NewForConfig(live.Config())
	return &api{Live: live, dynamic: client, beforeWrite: func(context.Context) error { return errors.New("this command changes nothing") }}, err
}

// request uses the preferred version, unless one is given.
func (a *api) request(ctx context.Context, verb string, r Ref, version string, do func(dynamic.ResourceInterface) error) error {
	resource, err := a.Resource(ctx, r.groupKind())
	if err != nil {
		return err
	}
	if version != "" {
		resource.Version = version
	}
	what := resource.Request(verb, r.Namespace, r.Name)
	return a.Do(ctx, what, func() error { return do(a.dynamic.Resource(resource.GroupVersionResource).Namespace(what.Namespace)) })
}

// write lets a request that has begun finish, also after Ctrl-C. It leaves out a refusal's own words, which may quote values.
func (a *api) write(ctx context.Context, verb string, r Ref, version string, do func(context.Context, dynamic.ResourceInterface) error) error {
	if err := errors.Join(ctx.Err(), a.beforeWrite(ctx)); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	err := a.request(ctx, verb, r, version, func(c dynamic.ResourceInterface) error { return do(ctx, c) })
	a.changed = a.changed || !cluster.Refused(err)
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || deniedBy(err) != "" {
		return fmt.Errorf("the server refuses to %s %s: %s", verb, r, refusal(err))
	}
	if cause := undeclaredField(err); cause != "" {
		return fmt.Errorf("the server refuses to %s %s: %s", verb, r, cause)
	}
	return err
}

// get returns nil if there is no such object.
func (a *api) get(ctx context.Context, r Ref) (*object, error) { return a.getAs(ctx, r, "") }

func (a *api) getAs(ctx context.Context, r Ref, version string) (o *object, err error) {
	err = a.request(ctx, "get", r, version, func(c dynamic.ResourceInterface) (err error) {
		o, err = c.Get(ctx, r.Name, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return o, err
}

func (a *api) list(ctx context.Context, kinds ...schema.GroupKind) (all []*object, err error) {
	for _, kind := range kinds {
		if err = a.Objects(ctx, kind, "", func(o *object) error { all = append(all, o); return nil }); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (a *api) apply(ctx context.Context, o *object) error {
	return a.write(ctx, "patch", refOf(o), o.GroupVersionKind().Version, func(ctx context.Context, c dynamic.ResourceInterface) error {
		_, err := c.Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: applyManager, Force: true})
		return err
	})
}

func (a *api) dryRun(ctx context.Context, o *object) (result *object, err error) {
	err = a.request(ctx, "patch", refOf(o), o.GroupVersionKind().Version, func(c dynamic.ResourceInterface) (err error) {
		result, err = c.Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: applyManager, Force: true, DryRun: []string{metav1.DryRunAll}})
		return err
	})
	return result, err
}

// put creates an object, or replaces the one that is there.
func (a *api) put(ctx context.Context, o *object, exists bool) error {
	verb := "create"
	if exists {
		verb = "update"
	}
	return a.write(ctx, verb, refOf(o), o.GroupVersionKind().Version, func(ctx context.Context, c dynamic.ResourceInterface) (err error) {
		if exists {
			_, err = c.Update(ctx, o, metav1.UpdateOptions{})
		} else {
			_, err = c.Create(ctx, o, metav1.CreateOptions{})
		}
		return err
	})
}

// change is a merge patch. A nil value removes its key.
type change struct {
	Metadata struct {
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec map[string]any `json:"spec,omitempty"`
}

func (a *api) patch(ctx context.Context, r Ref, spec map[string]any, annotations map[string]*string) error {
	body := change{Spec: spec}
	body.Metadata.Annotations = annotations
	raw, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return a.write(ctx, "patch", r, "", func(ctx context.Context, c dynamic.ResourceInterface) error {
		_, err := c.Patch(ctx, r.Name, types.MergePatchType, raw, metav1.PatchOptions{})
		return err
	})
}

// remove deletes an object only as it was seen: a conflict means that it has changed since.
func (a *api) remove(ctx context.Context, seen *object) error {
	opts := metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(seen.GetUID()), ResourceVersion: new(seen.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	err := a.write(ctx, "delete", refOf(seen), "", func(ctx context.Context, c dynamic.ResourceInterface) error {
		return c.Delete(ctx, seen.GetName(), opts)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// clusterID tells one cluster from another.
func (a *api) clusterID(ctx context.Context) (string, error) {
	o, err := a.get(ctx, Ref{Kind: "Namespace", Name: "kube-system"})
	if o == nil {
		return "", err
	}
	return string(o.GetUID()), nil
}
