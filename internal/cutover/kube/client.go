package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"fluxmigrate/internal/cluster"
)

// fieldManager is kustomize-controller's own. A field that another manager had applied would outlive its removal from Git.
const fieldManager = "kustomize-controller"

// Client makes the requests of one command, from one goroutine. It refuses every change until BeforeWrite is set.
type Client struct {
	// Live asks BeforeWrite too, whoever uses it or its Config.
	*cluster.Live
	// BeforeWrite may refuse a change. It is asked before each attempt, and by several goroutines at once.
	BeforeWrite func(context.Context) error
	// Timeout limits each wait, and Waiting is told what it is for.
	Timeout time.Duration
	Waiting func(string)
	changed atomic.Bool
}

// NewClient returns a client with a connection of its own to the same cluster.
func NewClient(live *cluster.Live) (c *Client, err error) {
	c = &Client{}
	c.Live, err = live.Wrapped(func(next http.RoundTripper) http.RoundTripper { return &writeGuard{c, next} })
	return c, err
}

// Changed is true once a change may have reached the server.
func (c *Client) Changed() bool { return c.changed.Load() }

// writeGuard sits in the connection, so that no package and no repeated request can write without BeforeWrite.
type writeGuard struct {
	client *Client
	next   http.RoundTripper
}

func (g *writeGuard) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") || strings.Contains(r.URL.Path, "/apis/authorization.k8s.io/") {
		return g.next.RoundTrip(r)
	}
	if g.client.BeforeWrite == nil {
		return nil, errors.New("this command changes nothing")
	}
	if err := g.client.BeforeWrite(r.Context()); cluster.Refused(err) {
		return nil, errors.New(err.Error()) // It must not pass for the server's answer to this request.
	} else if err != nil {
		return nil, err
	}
	answer, err := g.next.RoundTrip(r)
	if err != nil || answer.StatusCode/100 != 4 {
		g.client.changed.Store(true)
	}
	return answer, err
}

// request uses the preferred version, unless one is given.
func (c *Client) request(ctx context.Context, verb string, r Ref, version string, do func(dynamic.ResourceInterface) error) error {
	return c.Request(ctx, verb, r.GroupKind().WithVersion(version), r.Namespace, r.Name, do)
}

// writeFunc makes one request that changes the cluster.
type writeFunc func(context.Context, dynamic.ResourceInterface) error

// write lets a request that has begun finish, also after Ctrl-C. It leaves out a refusal's own words, which may quote values.
func (c *Client) write(ctx context.Context, verb string, r Ref, version string, do writeFunc) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := c.request(ctx, verb, r, version, func(objects dynamic.ResourceInterface) error {
		return do(context.WithoutCancel(ctx), objects)
	})
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || deniedBy(err) != "" || undeclaredField(err) != "" {
		return &refusedWrite{fmt.Sprintf("%s %s", verb, r), Rejection(err)}
	}
	return err
}

// Get returns nil if there is no such object.
func (c *Client) Get(ctx context.Context, r Ref) (*Object, error) { return c.GetAs(ctx, r, "") }

// GetAs is Get in one version of the object's API.
func (c *Client) GetAs(ctx context.Context, r Ref, version string) (o *Object, err error) {
	err = c.request(ctx, "get", r, version, func(objects dynamic.ResourceInterface) (err error) {
		o, err = objects.Get(ctx, r.Name, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return o, err
}

// GetAll reads each object once.
func (c *Client) GetAll(ctx context.Context, refs ...Ref) (Snapshot, error) {
	all := Snapshot{}
	for _, r := range refs {
		if _, read := all[r]; read {
			continue
		}
		o, err := c.Get(ctx, r)
		if err != nil {
			return nil, err
		}
		all[r] = o
	}
	return all, nil
}

// List returns the objects of these kinds in all namespaces.
func (c *Client) List(ctx context.Context, kinds ...Kind) (all []*Object, err error) {
	add := func(o *Object) error {
		all = append(all, o)
		return nil
	}
	for _, kind := range kinds {
		if err := c.Objects(ctx, kind, "", add); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// PodsOf returns the pods that a Deployment's selector matches.
func (c *Client) PodsOf(ctx context.Context, deployment *Object) (pods []Object, err error) {
	var d appsv1.Deployment
	if err := Decode(deployment, &d); err != nil {
		return nil, err
	}
	err = c.request(ctx, "list", Ref{Kind: "Pod", Namespace: d.Namespace}, "", func(objects dynamic.ResourceInterface) error {
		list, err := objects.List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
		if err == nil {
			pods = list.Items
		}
		return err
	})
	return pods, err
}

// Apply applies objects one after the other, as kustomize-controller would.
func (c *Client) Apply(ctx context.Context, all ...*Object) error {
	for _, o := range all {
		if err := c.Await(ctx, 0, func() (string, error) { return c.applyOnce(ctx, o) }); err != nil {
			return err
		}
	}
	return nil
}

// applyOnce waits for an object that is being deleted, since the server accepts a change to it and deletes it all the same.
// A HelmRelease must not come back that way: its release may have gone with it.
func (c *Client) applyOnce(ctx context.Context, o *Object) (waitingFor string, err error) {
	var applied *Object
	err = c.write(ctx, "patch", RefOf(o), versionOf(o), func(ctx context.Context, objects dynamic.ResourceInterface) (err error) {
		applied, err = objects.Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		return err
	})
	switch {
	case err != nil || applied.GetDeletionTimestamp() == nil:
		return "", err
	case RefOf(o).GroupKind() == HelmRelease:
		return "", fmt.Errorf("%s is being deleted", RefOf(o))
	}
	return "the deletion of the earlier " + RefOf(o).String() + " to end", nil
}

func versionOf(o *Object) string { return o.GroupVersionKind().Version }

// DryRun returns an object as Apply would leave it.
func (c *Client) DryRun(ctx context.Context, o *Object) (result *Object, err error) {
	opts := metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: []string{metav1.DryRunAll}}
	err = c.request(ctx, "patch", RefOf(o), versionOf(o), func(objects dynamic.ResourceInterface) (err error) {
		result, err = objects.Apply(ctx, o.GetName(), o, opts)
		return err
	})
	return result, err
}

// DryRunCreate fails as Put would for a new object.
func (c *Client) DryRunCreate(ctx context.Context, o *Object) error {
	return c.request(ctx, "create", RefOf(o), versionOf(o), func(objects dynamic.ResourceInterface) error {
		_, err := objects.Create(ctx, o, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
}

// Put creates an object, or replaces the one that is there.
func (c *Client) Put(ctx context.Context, o *Object, exists bool) error {
	if exists {
		return c.write(ctx, "update", RefOf(o), versionOf(o), func(ctx context.Context, objects dynamic.ResourceInterface) error {
			_, err := objects.Update(ctx, o, metav1.UpdateOptions{})
			return err
		})
	}
	repeated := false
	return c.write(ctx, "create", RefOf(o), versionOf(o), func(ctx context.Context, objects dynamic.ResourceInterface) error {
		_, err := objects.Create(ctx, o, metav1.CreateOptions{})
		if repeated && apierrors.IsAlreadyExists(err) {
			return nil // An earlier attempt made it, and its answer was lost.
		}
		repeated = true
		return err
	})
}

// Fields are a part of a merge patch. A nil value removes its key.
type Fields map[string]any

// Patch merges fields into an object's spec and annotations.
func (c *Client) Patch(ctx context.Context, r Ref, spec, annotations Fields) error {
	var body struct {
		Metadata struct {
			Annotations Fields `json:"annotations,omitempty"`
		} `json:"metadata"`
		Spec Fields `json:"spec,omitempty"`
	}
	body.Spec, body.Metadata.Annotations = spec, annotations
	raw, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.patch(ctx, r, "", types.MergePatchType, raw)
}

// PatchMetadata merges fields into an object's metadata.
func (c *Client) PatchMetadata(ctx context.Context, r Ref, metadata Fields) error {
	raw, err := json.Marshal(Fields{"metadata": metadata})
	if err != nil {
		return err
	}
	return c.patch(ctx, r, "", types.MergePatchType, raw)
}

func (c *Client) patch(ctx context.Context, r Ref, version string, kind types.PatchType, raw []byte) error {
	return c.write(ctx, "patch", r, version, func(ctx context.Context, objects dynamic.ResourceInterface) error {
		_, err := objects.Patch(ctx, r.Name, kind, raw, metav1.PatchOptions{})
		return err
	})
}

// DeleteIfUnchanged deletes an object only as it was seen. One that has changed since stays, so the caller looks again.
func (c *Client) DeleteIfUnchanged(ctx context.Context, seen *Object) error {
	opts := metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(seen.GetUID()), ResourceVersion: new(seen.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	err := c.write(ctx, "delete", RefOf(seen), "", func(ctx context.Context, objects dynamic.ResourceInterface) error {
		return objects.Delete(ctx, seen.GetName(), opts)
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// Histories are one Helm's releases by name.
type Histories map[string][]*cluster.History

// Histories returns the releases from a namespace or from all.
func (c *Client) Histories(ctx context.Context, selector, namespace string, drivers ...cluster.Driver) (Histories, error) {
	byName := Histories{}
	for _, driver := range drivers {
		all, err := cluster.Index(ctx, c.Live, cluster.Store{Namespace: namespace, Driver: driver}, selector, nil)
		if err != nil {
			return nil, err
		}
		for _, h := range all {
			byName[h.Name] = append(byName[h.Name], h)
		}
	}
	return byName, nil
}
