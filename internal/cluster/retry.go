package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// Do makes a request, and repeats it while it fails in a way that may pass, as Retries and Patience say. A failure is
// returned as a copy of what, with the cause filled in. A write may have taken effect although it failed.
func (l *Live) Do(ctx context.Context, what RequestError, request func() error) error {
	start, pause, wasUnauthorized := time.Now(), 250*time.Millisecond, false
	for attempt := 0; ; attempt++ {
		if what.Err = request(); what.Err == nil {
			return nil
		}
		exhausted := attempt >= l.Retries && time.Since(start) >= l.Patience
		// After a 401, client-go has asked the kubeconfig's program for a new token.
		renewed := apierrors.IsUnauthorized(what.Err) && l.config.ExecProvider != nil && !wasUnauthorized
		wasUnauthorized = apierrors.IsUnauthorized(what.Err)
		if !renewed && (exhausted || !transient(what.Err)) {
			return &what
		}
		select {
		case <-ctx.Done():
			return &what
		case <-time.After(pause):
			pause = min(2*pause, 2*time.Second)
		}
	}
}

func transient(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		// The server also answers 500 to an applied object that does not fit its schema.
		misfit := strings.Contains(status.Status().Message, "failed to create typed patch object")
		return apierrors.IsTooManyRequests(err) || (status.Status().Code >= 500 && !misfit)
	}
	var op *net.OpError
	return errors.As(err, &op) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		utilnet.IsTimeout(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}
