package kube

import (
	"context"

	"fluxmigrate/internal/cluster"
)

// listAfter is how many objects of one kind are fetched singly, before one list is the cheaper way.
const listAfter = 20

// Reader reads each object once, for a plan. It does not see what changes after that.
type Reader struct {
	client *Client
	read   map[versionedRef]*Object
	// asked counts the single requests for each kind, and listed has the kinds that read holds in full.
	asked  map[Kind]int
	listed map[Kind]string
}

type versionedRef struct {
	Ref
	version string
}

// NewReader makes no request.
func NewReader(c *Client) *Reader {
	return &Reader{client: c, read: map[versionedRef]*Object{}, asked: map[Kind]int{}, listed: map[Kind]string{}}
}

// GetAs is Client.GetAs. The caller must not change the object.
func (r *Reader) GetAs(ctx context.Context, ref Ref, version string) (*Object, error) {
	kind := ref.GroupKind()
	// A list of Secrets or ConfigMaps would bring all of Helm's records.
	if r.asked[kind] == listAfter && kind.Group != "" {
		r.asked[kind]++
		// Someone who may not list may still get.
		if err := r.list(ctx, kind); err != nil && !cluster.Refused(err) {
			return nil, err
		}
	}
	if preferred, listed := r.listed[kind]; listed && (version == "" || version == preferred) {
		return r.read[versionedRef{ref, ""}], nil
	}
	if o, read := r.read[versionedRef{ref, version}]; read {
		return o, nil
	}
	r.asked[kind]++
	o, err := r.client.GetAs(ctx, ref, version)
	if err == nil {
		r.read[versionedRef{ref, version}] = o
	}
	return o, err
}

func (r *Reader) list(ctx context.Context, kind Kind) error {
	resource, err := r.client.Resource(ctx, kind)
	if err != nil || !resource.Namespaced {
		return err
	}
	err = r.client.Objects(ctx, kind, "", func(o *Object) error {
		r.read[versionedRef{RefOf(o), ""}] = o
		return nil
	})
	if err == nil {
		r.listed[kind] = resource.Version
	}
	return err
}

// GetAll is Client.GetAll.
func (r *Reader) GetAll(ctx context.Context, refs ...Ref) (all Snapshot, err error) {
	all = Snapshot{}
	for _, ref := range refs {
		if all[ref], err = r.GetAs(ctx, ref, ""); err != nil {
			return nil, err
		}
	}
	return all, nil
}
