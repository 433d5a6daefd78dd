package kube

import (
	"context"
	"encoding/base64"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

// ReplaceData sets one key of a Secret, provided that the Secret is still as it was seen.
func (c *Client) ReplaceData(ctx context.Context, seen *Object, key string, value []byte) error {
	encoded := base64.StdEncoding.EncodeToString(value)
	raw, err := json.Marshal(Fields{"metadata": Fields{"resourceVersion": seen.GetResourceVersion()}, "data": Fields{key: encoded}})
	if err != nil {
		return err
	}
	err = c.patch(ctx, RefOf(seen), "", types.MergePatchType, raw)
	if apierrors.IsConflict(err) { // An earlier attempt may have made the change, and lost its answer.
		if now, _ := c.Get(ctx, RefOf(seen)); now != nil && Text(now, "data", key) == encoded {
			return nil
		}
	}
	return err
}
