package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"fluxmigrate/internal/rules"
)

const (
	// PollInterval is the shortest time between two looks.
	PollInterval = 250 * time.Millisecond
	// finalizerGrace is how long Flux v2's controllers get to let a deleted object go, before that is done for them.
	finalizerGrace = 5 * time.Second
	// RequestedAt is the annotation that asks a controller to reconcile an object now.
	RequestedAt = "reconcile.fluxcd.io/requestedAt"
)

// ErrGaveUp is a wait that has run out of time.
var ErrGaveUp = errors.New("gave up")

// Await polls until look returns nothing more to wait for. It gives up after the client's timeout and extra.
func (c *Client) Await(ctx context.Context, extra time.Duration, look func() (waitingFor string, err error)) error {
	start, timeout := time.Now(), c.Timeout+extra
	// A long wait is polled less often.
	delay := wait.DelayFunc(func() time.Duration { return PollInterval * min(1+time.Since(start)/(5*time.Second), 8) })
	return delay.Until(ctx, true, true, func(context.Context) (done bool, err error) {
		what, err := look()
		switch {
		case err != nil || what == "":
			return true, err
		case time.Since(start) > timeout:
			return true, fmt.Errorf("%w after %s of waiting for %s", ErrGaveUp, timeout, what)
		}
		c.Waiting(what)
		return false, nil
	})
}

// AwaitObject shows look the object until it returns nothing more to wait for, or the object is gone.
func (c *Client) AwaitObject(ctx context.Context, r Ref, look func(*Object) (waitingFor string, err error)) error {
	return c.Await(ctx, 0, func() (string, error) {
		o, err := c.Get(ctx, r)
		if o == nil {
			return "", err
		}
		return look(o)
	})
}

// Delete deletes objects in their order, and waits until all are gone. None may be one whose deletion uninstalls.
// It needs none of Flux v2's controllers.
func (c *Client) Delete(ctx context.Context, refs ...Ref) error {
	start := time.Now()
	return c.Await(ctx, 0, func() (string, error) {
		var left []Ref
		for _, r := range refs {
			o, err := c.Get(ctx, r)
			if o != nil && o.GetDeletionTimestamp() == nil {
				err = c.DeleteIfUnchanged(ctx, o)
			} else if o != nil && time.Since(start) > finalizerGrace {
				err = c.RemoveFluxFinalizer(ctx, o)
			}
			if err != nil {
				return "", err
			}
			if o != nil {
				left = append(left, r)
			}
		}
		refs = left
		if len(left) == 0 {
			return "", nil
		}
		return left[0].String() + " to go", nil
	})
}

// NewToken returns a value for RequestedAt.
func NewToken() string { return time.Now().Format(time.RFC3339Nano) }

// RequestReconcile spares the wait for a controller's next attempt, and returns the token that its status will show.
func (c *Client) RequestReconcile(ctx context.Context, r Ref) (string, error) {
	token := NewToken()
	return token, c.Patch(ctx, r, nil, Fields{RequestedAt: token})
}

// AwaitArtifact returns the revision of a source's artifact. A source that has failed is asked to try once more.
func (c *Client) AwaitArtifact(ctx context.Context, r Ref) (revision string, err error) {
	token := ""
	err = c.Await(ctx, 0, func() (string, error) {
		o, err := c.Get(ctx, r)
		if o == nil {
			return r.String() + " to exist", err
		}
		status := StatusOf(o)
		message := rules.RedactURL(status.Ready.Message)
		switch {
		case status.IsReady() && status.Artifact != "":
			revision = status.Artifact
			return "", nil
		case status.Ready.Status == metav1.ConditionFalse && token == "":
			token, err = c.RequestReconcile(ctx, r)
		case status.IsStalled() && status.Handled == token:
			return "", fmt.Errorf("%s has failed: %s", r, message)
		}
		return strings.TrimSuffix(fmt.Sprintf("the artifact of %s: %s", r, message), ": "), err
	})
	return revision, err
}

// Refetch returns once a source has looked at its origin anew, and is Ready. It passes over one that is suspended.
func (c *Client) Refetch(ctx context.Context, r Ref) error {
	if o, err := c.Get(ctx, r); o == nil || Suspended(o) {
		return err
	}
	token, err := c.RequestReconcile(ctx, r)
	if err != nil {
		return err
	}
	return c.AwaitObject(ctx, r, func(o *Object) (string, error) {
		if status := StatusOf(o); status.Handled == token && status.IsReady() {
			return "", nil
		}
		return fmt.Sprintf("%s to fetch anew; see %s", r, Describe(r)), nil
	})
}
