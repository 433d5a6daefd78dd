package kube

import (
	"context"
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// Revert makes a live object as want has it, with the three-way patch that `helm rollback` uses. What only the manifest
// applied has is taken out, and what neither has stays. want is in the version of the API in which live was read.
func (c *Client) Revert(ctx context.Context, applied, want, live *Object) error {
	var raw [3][]byte
	var errs [3]error
	for i, o := range []*Object{applied, want, live} {
		o.SetNamespace(live.GetNamespace()) // A manifest does not tell which kinds have none.
		raw[i], errs[i] = json.Marshal(o.Object)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	kind, patch, err := threeWayPatch(want, raw[0], raw[1], raw[2])
	if err != nil {
		return &refusedWrite{"patch " + RefOf(want).String(), "its manifests give no patch"} // The library's words may quote values.
	}
	return c.patch(ctx, RefOf(want), versionOf(want), kind, patch)
}

func threeWayPatch(o *Object, applied, want, live []byte) (types.PatchType, []byte, error) {
	if !scheme.Scheme.Recognizes(o.GroupVersionKind()) {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(applied, want, live)
		return types.MergePatchType, patch, err
	}
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return "", nil, err
	}
	lists, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(applied, want, live, lists, true)
	return types.StrategicMergePatchType, patch, err
}
