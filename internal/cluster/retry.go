package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// Do makes a request, and repeats it up to l.Retries times while it fails in a way that may pass. A failure is
// returned as a copy of what, with the cause filled in. A write may have taken effect although it failed.
func (l *Live) Do(ctx context.Context, what RequestError, request func() error) error {
	pause := 250 * time.Millisecond
	for attempt := 0; ; attempt++ {
		if what.Err = request(); what.Err == nil {
			return nil
		}
		if attempt >= l.Retries || !transient(what.Err) {
			return &what
		}
		select {
		case <-ctx.Done():
			return &what
		case <-time.After(pause):
			pause *= 2
		}
	}
}

func transient(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return apierrors.IsTooManyRequests(err) || status.Status().Code >= 500
	}
	var op *net.OpError
	return errors.As(err, &op) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		utilnet.IsTimeout(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}
